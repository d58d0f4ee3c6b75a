// Stands in for string-width, which yargs uses to lay out help. That loads 4 MiB of Unicode tables, and help is ASCII.
export default (text: string): number => text.length;
