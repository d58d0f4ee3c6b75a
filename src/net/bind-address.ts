/** Where a server on this node is reached, given its bind address. Go listens on both IP versions for either wildcard. */
export function localAddressOf(bindAddress: unknown): string {
  return !bindAddress || bindAddress === "0.0.0.0" || bindAddress === "::" ? "127.0.0.1" : String(bindAddress);
}
