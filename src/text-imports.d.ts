/** The build puts the shipped pod templates into the program as text. */
declare module "*.yaml" {
  const text: string;
  export default text;
}
