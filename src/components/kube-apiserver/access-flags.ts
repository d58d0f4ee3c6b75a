/** The flags of kube-apiserver that can lock someone out, for naming the likely one among several that have changed. */
export const ACCESS_FLAGS =
  /^(authorization-|authentication-|client-ca-file$|tls-|token-auth-file$|requestheader-|runtime-config$)/;
export const TOKEN_FLAGS = /^(service-account-|api-audiences$)/;
export const ADDRESS_FLAGS = /^(secure-port|bind-address)$/;
