---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: messages.crewctl.dev
spec:
  group: crewctl.dev
  names:
    categories:
    - crew
    kind: Message
    listKind: MessageList
    plural: messages
    singular: message
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.team
      name: Team
      type: string
    - jsonPath: .spec.from
      name: From
      type: string
    - jsonPath: .spec.to
      name: To
      type: string
    - jsonPath: .status.deliveries[0].via
      name: Delivered
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.body
      name: Body
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Message is a note to one member of a team, or to all.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is who says what to whom.
            properties:
              body:
                description: Body is the text, which is passed on verbatim.
                maxLength: 65536
                minLength: 1
                type: string
              from:
                default: user
                description: From is a worker's short name, lead, or user for a person.
                maxLength: 253
                minLength: 1
                type: string
              replyTo:
                description: ReplyTo is the name of the question that this answers.
                maxLength: 253
                type: string
              sentAt:
                description: SentAt orders messages more finely than their creation
                  time, which is the default.
                format: date-time
                type: string
              team:
                description: Team is the name of a Team in the same namespace.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              to:
                description: To is a worker's short name, lead or all. What a worker
                  writes to the lead is a question.
                maxLength: 253
                minLength: 1
                type: string
            required:
            - body
            - team
            - to
            type: object
            x-kubernetes-validations:
            - message: a message cannot be changed once it is sent
              rule: self == oldSelf
            - fieldPath: .to
              message: only the lead and people may write to all
              rule: self.to != 'all' || self.from in ['lead', 'user']
          status:
            description: Status records delivery.
            properties:
              deliveries:
                description: Deliveries has an entry for each worker that has got
                  the message.
                items:
                  description: Delivery records that a worker got a message.
                  properties:
                    task:
                      description: Task is the name of the Task whose agent got it.
                        Later attempts at that task are reminded of it.
                      type: string
                    time:
                      format: date-time
                      type: string
                    via:
                      description: Via is how a message reached a worker.
                      type: string
                    worker:
                      type: string
                  required:
                  - time
                  - via
                  - worker
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.team
    served: true
    storage: true
    subresources:
      status: {}
