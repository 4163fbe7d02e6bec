{{- if and (dig "createCRDs" false (.Values.topologyUpdater | default dict)) (include "nodesmith.mayInstallCRD" (list . "noderesourcetopologies.topology.node.k8s.io")) }}
{{- $text := dict "type" "string" }}
{{- $quantity := dict "x-kubernetes-int-or-string" true }}
{{- $attributes := dict "type" "array" "items" (dict "type" "object" "required" (list "name" "value") "properties" (dict "name" $text "value" $text)) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: noderesourcetopologies.topology.node.k8s.io
  labels: {app.kubernetes.io/part-of: nodesmith}
  annotations:
    api-approved.kubernetes.io: https://github.com/kubernetes/enhancements/pull/1870
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
spec:
  group: topology.node.k8s.io
  scope: Cluster
  names: {kind: NodeResourceTopology, plural: noderesourcetopologies, shortNames: [node-res-topo]}
  versions:
    - name: v1alpha2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: What each NUMA node of the Node with this name has, and has left.
          type: object
          required: [zones]
          properties:
            attributes: {{ toJson $attributes }}
            topologyPolicies: {type: array, items: {type: string}}
            zones:
              type: array
              items:
                type: object
                required: [name, type]
                properties:
                  name: {type: string}
                  type: {type: string}
                  parent: {type: string}
                  attributes: {{ toJson $attributes }}
                  costs:
                    type: array
                    items: {type: object, required: [name, value], properties: {name: {type: string}, value: {type: integer, format: int64}}}
                  resources:
                    type: array
                    items:
                      type: object
                      required: [name, capacity, allocatable, available]
                      properties: {{ toJson (dict "name" $text "capacity" $quantity "allocatable" $quantity "available" $quantity) }}
{{- end }}
