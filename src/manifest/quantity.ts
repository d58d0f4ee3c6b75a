const QUANTITY = /^(?=.)([-+]?\d*(?:\.\d*)?)(?:([numkMGTPE])|([KMGTPE])i|[eE]([-+]?\d+))?$/;

export function isQuantity(value: unknown): boolean {
  return (typeof value === "string" || typeof value === "number") && QUANTITY.test(String(value).trim());
}

/** The amount that a quantity such as `100m` or `512Mi` stands for, as nearly as a number can hold it. */
export function amountOf(quantity: unknown): number {
  const [, digits, decimal, binary, exponent = 0] = String(quantity).trim().match(QUANTITY) ?? [];
  if (binary) return Number(digits) * 1024 ** " KMGTPE".indexOf(binary);
  return Number(digits) * (decimal ? 1000 ** ("num kMGTPE".indexOf(decimal) - 3) : 10 ** Number(exponent));
}
