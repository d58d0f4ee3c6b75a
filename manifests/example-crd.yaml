# An operator's resource that the monitor can report to: --report-to=operands.v1.example.com/NAMESPACE/NAME
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: operands.example.com }
spec:
  group: example.com
  scope: Namespaced
  names: { kind: Operand, plural: operands }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status:
              type: object
              properties:
                startupMonitor:
                  description: By node, and then by target.
                  type: object
                  # Later releases may add fields to an entry.
                  x-kubernetes-preserve-unknown-fields: true
