apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tfjobs.kubeflow.org
spec:
  group: kubeflow.org
  scope: Namespaced
  names: {kind: TFJob, listKind: TFJobList, plural: tfjobs, singular: tfjob}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: ".status.conditions[-1:].type"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [tfReplicaSpecs]
              properties:
                successPolicy: {type: string}
                enableDynamicWorker: {type: boolean}
                runPolicy:
                  type: object
                  properties:
                    activeDeadlineSeconds: {type: integer}
                    backoffLimit: {type: integer}
                    cleanPodPolicy: {type: string}
                    managedBy: {type: string}
                    schedulingPolicy:
                      type: object
                      properties:
                        minAvailable: {type: integer}
                        minResources: {type: object, additionalProperties: {x-kubernetes-int-or-string: true}}
                        priorityClass: {type: string}
                        queue:
                          type: string
                          x-kubernetes-validations: [{rule: self == oldSelf, message: the queue is immutable}]
                        scheduleTimeoutSeconds: {type: integer}
                    suspend: {type: boolean, default: false}
                    ttlSecondsAfterFinished: {type: integer}
                tfReplicaSpecs:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      replicas: {type: integer}
                      restartPolicy: {type: string}
                      # The API server checks the rest when the operator makes a pod of it.
                      template:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            required: [containers]
                            properties:
                              containers:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  required: [name]
                                  properties: {name: {type: string}}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
