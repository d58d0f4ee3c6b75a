/** How kube-apiserver's errors refer to a file, by the flag that names it. */
export const API_SERVER_PHRASES: [flag: RegExp, phrases: string[]][] = [
  [/audit-policy/, ["audit policy"]],
  [/audit-webhook/, ["audit webhook", 'audit backend plugin "webhook"']],
  [/admission-control-config/, ["apply admission", "initialize admission", "admission plugin", "plugin config"]],
  [/authentication-config/, ["authentication config", "authenticationconfiguration", "jwt["]],
  [/authentication-token-webhook/, ["authentication config"]],
  [/authorization-(config|webhook|policy)/, ["authorization config", "authorizationconfiguration", "authorizers["]],
  [/egress-selector/, ["egress selector", "egressselect"]],
  [/tracing-config/, ["tracing config"]],
  [/encryption-provider/, ["encryption", ".providers[", "error while parsing file"]],
];
