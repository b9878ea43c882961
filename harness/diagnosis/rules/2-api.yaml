- cause: crd-too-large
  means: a CRD is too large for the way it was applied
  seen_in: [tool, api]
  says: |
    annotations\W+Too long|(at most|more than|exceeds?|limit of) 262,?144
    (CustomResourceDefinition|\bcrds?\b).*(request is too large|request entity too large|Too long: m|larger than max)
  unless: \b(ConfigMap|Secret)\W+[\w.-]+\W+is invalid
  examples: |
    The CustomResourceDefinition "tfjobs.kubeflow.org" is invalid: metadata.annotations: Too long: must have at most 262144 bytes
    error when creating "crds/all.yaml": etcdserver: request is too large
  harmless: |
    The ConfigMap "dashboards" is invalid: metadata.annotations: Too long: must have at most 262144 bytes

- cause: operator-install-failed
  means: the API server refuses a CRD
  seen_in: [tool, api]
  says: CustomResourceDefinition\S* \W*[\w.-]+\W* is invalid
  details:
    'storedVersions\S* Invalid value: \W*(\w+)': 'The cluster has stored objects as \1, which this CRD drops. Migrate them, or uninstall the operator that brought that version.'
  examples: |
    The CustomResourceDefinition "tfjobs.kubeflow.org" is invalid: status.storedVersions[0]: Invalid value: "v1beta2": must appear in spec.versions
    CustomResourceDefinition.apiextensions.k8s.io "tfjobs.kubeflow.org" is invalid: spec.versions[0].schema.openAPIV3Schema: Required value

- cause: webhook-unavailable
  means: the API server has no tunnel to the nodes
  seen_in: [tool, api]
  says: failed (calling|to call) webhook.*No agent available
  unless: failing open
  blame: infrastructure
  remedy: Check that the konnectivity-agent pods in kube-system run, and that no taint or firewall holds them back.
  examples: |
    failed calling webhook "v.example.org": failed to call webhook: Post "https://op.ml.svc:443/validate": No agent available

- cause: webhook-unavailable
  means: the API server cannot reach a webhook
  seen_in: [tool, api]
  says: |
    failed (calling|to call) (admission )?webhook
    conversion webhook for .* failed
    no endpoints available for service \W*\S*(webhook|training-operator)
    Post \W*https://\S+\.svc\S*/(validate|mutate)\S* .*(refused|x509|deadline|timeout|EOF|no endpoints|not found)
    k8s-webhook-server/serving-certs/tls\.\w+\W+no such file|no service port \d+ found for service
  unless: failing open
  remedies:
    x509|certificate|serving-certs: The webhook's certificate is missing, or is not the one in its caBundle. Wait for it to be issued, or restart the controller to issue it again.
    service \S+ not found|no service port: Install the operator whole from one release, and delete webhook configurations that another left behind.
    deadline exceeded|timeout (exceeded|awaiting)|i/o timeout: Check that the webhook's pod is ready, and that no firewall or network policy keeps the control plane from its port.
    no endpoints|connection refused: Wait until the webhook's pod is ready, and try again. If it never is, read its log.
  examples: |
    Internal error occurred: failed calling webhook "v.example.org": failed to call webhook: x509: certificate signed by unknown authority
    Error creating: Internal error occurred: failed calling admission webhook "sidecar-injector.istio.io": context deadline exceeded
    conversion webhook for kubeflow.org/v1beta1, Kind=Notebook failed: connection refused
    no endpoints available for service "training-operator"
    Post "https://op.kubeflow.svc:443/validate-kubeflow-org-v1-tfjob?timeout=10s": dial tcp 10.96.4.2:443: connect: connection refused
    open /tmp/k8s-webhook-server/serving-certs/tls.crt: no such file or directory
  harmless: |
    W0301 dispatcher.go:210] Failed calling webhook, failing open audit.example.org: context deadline exceeded

- cause: namespace-stuck-terminating
  means: a namespace is still being deleted
  seen_in: [tool, api]
  says: |
    because it is being terminated|namespace \S+ is (being )?terminat(ed|ing)
    object is being deleted: namespaces|system is ensuring all content is removed from this namespace
    Namespace(DeletionDiscovery|DeletionContent|DeletionGroupVersionParsing)Failure\W+True|Namespace(Finalizers|Content)Remaining\W+(status\W+)?True
    Discovery failed for some groups|Failed to delete all resource types
    Some content in the namespace has finalizers remaining|Some resources are remaining|SomeFinalizersRemain
    ^\W*(namespace/)?[a-z0-9-]+ (<none> )?Terminating \d+[mhdy]\w*(\s*$| \S+=)
    (timed out|timeout) .*namespaces?\b.*(delet|terminat)|namespace.* (stuck|still) (in )?\W?terminating|namespace \S+ (was )?not (yet )?deleted
  examples: |
    pods "a" is forbidden: unable to create new content in namespace e2e because it is being terminated
    Error from server (AlreadyExists): object is being deleted: namespaces "e2e" already exists
    NamespaceDeletionDiscoveryFailure   True   Mon, 02 Mar 2026
    message: 'Discovery failed for some groups, 1 failing: metrics.k8s.io/v1beta1: stale GroupVersion discovery'
    message: 'Some content in the namespace has finalizers remaining: example.org/hold in 1 resource instances'
    default   Active   9d⏎e2e-41    Terminating   3h12m
    Timed out waiting for namespace e2e-41 to be deleted
    e2e-41   Terminating   2d   kubernetes.io/metadata.name=e2e-41
  harmless: |
    mnist-worker-0   1/1   Terminating   0   4m
    NamespaceDeletionDiscoveryFailure   False   ResourcesDiscovered
    e2e-41   Terminating   4s

- cause: namespace-stuck-terminating
  means: a namespace is still being deleted
  seen_in: [tool]
  says: ^\W*(phase|status)\W+Terminating\W*$
  given: kind\W+Namespace|finalizers\W+kubernetes\b|No resource quota|(get|describe) (ns|namespaces?)\b
  examples: |
    spec:⏎  finalizers:⏎  - kubernetes⏎status:⏎  phase: Terminating

- cause: rbac-denied
  means: the operator's own account lacks a permission
  seen_in: [tool, api]
  says: User \W*system:serviceaccount:[\w-]+:[\w-]*((training|tf|tf-job|pytorch|mpi|xgboost|reference)-operator|trainer-controller)[\w-]*\W* cannot \w+
  blame: operator
  remedy: Add that right to the role in the operator's manifests.
  details: &missing_right
    'User \W*([\w:@.-]+)\W* cannot (\w+) resource \W*([\w/]+)': '\1 needs the verb \2 on \3.'
  examples: |
    services is forbidden: User "system:serviceaccount:kubeflow:training-operator" cannot create resource "services" in API group ""

- cause: rbac-denied
  means: an account lacks a permission
  seen_in: [tool, api, log]
  says: |
    User \W*[\w:@./|#+-]*\W* cannot (get|list|watch|create|update|patch|delete\w*|impersonate|proxy|bind|escalate|use)\b
    cannot (get|list|watch|create|update|patch|delete\w*) (resource \W*[\w/]+\W* in API group|[\w./]+ (at the cluster scope|in the namespace|in project))
    cannot set (blockOwnerDeletion if|an ownerRef)|can.t set finalizers on|no RBAC policy matched
    attempt(ing)? to grant (extra privileges|RBAC permissions)
    is forbidden: User\b|the server does not allow access to the requested resource
    RBAC: (cluster)?role\S* \S+ not found|is not authorized to (get|list|watch|create|update|patch|delete) \S*jobs|service account doesn.t have access
    \(Forbidden\): \w+jobs\.kubeflow\.org (\S+ )?is forbidden\W*$|Failed to (list|watch) \*v1\w*\.\w+: (unknown \(get|\S+ is forbidden)
  details: *missing_right
  examples: |
    tfjobs.kubeflow.org is forbidden: User "dev@example.org" cannot list resource "tfjobs" in API group "kubeflow.org" at the cluster scope
    HTTP response body: {"message":"pods is forbidden: User \"system:serviceaccount:a:default\" cannot list pods in the namespace \"a\"","code":403}
    services "j-ps-0" is forbidden: cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on: , <nil>
    clusterroles.rbac.authorization.k8s.io "op" is forbidden: attempt to grant extra privileges
    RBAC: clusterrole.rbac.authorization.k8s.io "trainer" not found
    E0302 reflector.go:147] Failed to watch *v1.Pod: unknown (get pods)
  harmless: |
    error: You must be logged in to the server (Unauthorized)

- cause: rbac-denied
  means: the API server forbids a client's request
  seen_in: [tool, log]
  hint: true
  says: ApiException\W+403\W+Reason\W+Forbidden
  # With a body, the reason is there to be read, and may be another.
  refuted_by: response body|quota|admission
  examples: |
    kubernetes.client.exceptions.ApiException: (403)⏎Reason: Forbidden
  harmless: |
    ApiException: (403)⏎Reason: Forbidden⏎HTTP response body: {"message":"the gateway is closed for maintenance"}

- cause: runtime-missing
  means: a TrainJob names a runtime that does not exist, or is not visible yet
  seen_in: [tool, api]
  says: |
    TrainingRuntimes?(\.trainer\.kubeflow\.org)? \S+ not found|TrainingRuntime must be created before
    unsupported runtime\W+\S*TrainingRuntime|TrainingRuntime specified in TrainJob|TrainingRuntimeNotSupported|Failed to get (Cluster)?TrainingRuntime
    trainjob\S* denied the request: runtime '\S+' not found
  details:
    '(\w*TrainingRuntime)\S* \W*([\w.-]+)\W* not found': 'There is no \1 named \2.'
  examples: |
    denied the request: spec.RuntimeRef: Invalid value: ClusterTrainingRuntime.trainer.kubeflow.org "torch-distributed" not found
    Failed to get ClusterTrainingRuntime: deepspeed-distributed
    admission webhook "vtrainjob.kb.io" denied the request: runtime 'torch-distributed' not found

- cause: invalid-name
  means: a name or label is too long, or has characters that Kubernetes forbids
  seen_in: [tool, api]
  says: |
    must be no more than (63|253|52|15) (characters|bytes)
    (DNS-?\s?(1035|1123)|RFC.?(1123|1035)) (label|subdomain) must|a valid label must be an empty string
    (name part|qualified name) must consist of
    metadata\.(name|generateName)\W+Invalid value
    (job name|name of the \w*job).*(is invalid|too long|should match|must match)
    (hostname|FQDN) .*is too long
    \.name\W+Invalid value\W.*must (match regex|be a match of regex)|Invalid value for field \W*(cluster|node_?pool)\.name
  examples: |
    Error creating: Service "a-very-long-name-worker-0" is invalid: metadata.name: must be no more than 63 characters
    Service "2fast-ps-0" is invalid: a DNS-1035 label must consist of lower case alphanumeric characters or '-'
    metadata.labels: Invalid value: "run/7": name part must consist of alphanumeric characters
    admission webhook "validator.tfjob" denied the request: metadata.name: Invalid value: "a.b": should match: [a-z]
    TFJob name is invalid: "9lives"
    failed to construct FQDN from pod hostname and cluster domain, FQDN a.b.c is too long (64 characters is the max)
    code=400, message=Invalid value for field "cluster.name": "CI_7".

- cause: pod-creation-rejected
  means: the pods name a service account that does not exist
  seen_in: [tool, api]
  says: error looking up service account
  blame: spec
  remedy: Create it before the job, or correct serviceAccountName.
  details:
    'service account ([\w./-]+)': 'There is no service account \1.'
  examples: |
    is forbidden: error looking up service account ml/trainer: serviceaccount "trainer" not found

- cause: pod-creation-rejected
  means: a quota or an admission policy refuses the pods
  seen_in: [tool, api]
  says: |
    (failed|exceeded) quota: |status unknown for quota|insufficient quota to (match|consume)
    violates PodSecurity
    unable to (validate against any|admit pod)|no providers available to validate pod
    (maximum|minimum) \S+ usage per (Container|Pod)|limit to request ratio per
    no PriorityClass with name|RuntimeClass \S+ not found|No API token found for service account
    (Error creating|FailedCreate\w*|(Failed|unable) to create pods?|pods? "[^"]*" is forbidden).*(denied (the )?request|ValidatingAdmissionPolicy)
    GKE Warden rejected|denied by autogke-|resource Pod/\S+ was blocked
    \bpods? "[^"]*" is forbidden: \w
    admission webhook \W*\S*(gatekeeper|kyverno)\S* denied the request.*\b(container|pod)
  unless: can only access pods bound to
  details:
    'exceeded quota: ([\w.-]+), requested: (\S+), used: (\S+), limited: (\S+)': 'The pod asks for \2, and the quota \1 allows \4, of which \3 is in use.'
    "autogke-gpu-limitation.*gke-accelerator": 'Autopilot needs the GPU''s type: set site.gpu_node_selector (docs/gke.md).'
  remedies:
    must specify: The quota needs those requests and limits on every container, init containers too. Set them, or add a LimitRange.
    exceeded quota: Ask for less, end other jobs in the namespace, or raise its quota.
    violates PodSecurity|security context constraint: Give the pod the securityContext that the message asks for, or use a namespace that allows more.
    leader pod|follower pod: JobSet makes the other pods once the leader is scheduled. Find why that pod is pending, and check the exclusive-topology label on the nodes.
    PriorityClass|RuntimeClass: Create that class, or correct its name in the pod.
  examples: |
    Error creating: pods "j-worker-1" is forbidden: exceeded quota: team, requested: pods=1, used: pods=4, limited: pods=4
    pods "j-chief-0" is forbidden: violates PodSecurity "baseline:v1.31": hostPath volumes (volume "data")
    is forbidden: unable to validate against any security context constraint: [provider restricted-v2: .runAsUser: Invalid value: 0]
    is forbidden: maximum memory usage per Container is 2Gi, but limit is 8Gi
    is forbidden: no PriorityClass with name urgent was found
    FailedCreatePod Error creating: admission webhook "validation.gatekeeper.sh" denied the request: [limits] no limits
    admission webhook "warden-validating.common-webhooks.networking.gke.io" denied the request: GKE Warden rejected the request
    admission webhook "validate.kyverno.svc-fail" denied the request: every container needs a memory limit
  harmless: |
    Warning: would violate PodSecurity "restricted:latest": seccompProfile (pod or container "tensorflow" must set it)
    pods "j-ps-0" is forbidden: node "n2" can only access pods bound to itself

- cause: operator-version-mismatch
  means: a controller expects a field or a version that the installed CRD or its peer does not have
  seen_in: [operator, api]
  says: |
    kueue runtime patch not found|Reconciler error.*(field not declared in schema|strict decoding error: unknown field)
    request to convert CR (from|to) an invalid group/version
  examples: |
    ERROR Reconciler error {"error": "failed to create typed patch object: .spec.volumeClaimPolicies: field not declared in schema"}
    request to convert CR from an invalid group/version: kueue.x-k8s.io/v1beta2

- cause: operator-misbehaved
  means: one controller's change to an object is refused by another
  seen_in: [operator]
  says: |
    (Reconciler error|ResourcesCreationFailed).*(denied the request|is invalid).*(field is immutable|updates may not change)
    webhook \W*v(jobset|workload)\.kb\.io\W* denied the request:\s*spec\.\S+ Invalid value.*field is immutable
  # These show that a person or a test made the change.
  refuted_by: Error from server|error when (applying|patching|replacing)|could not be patched|UPGRADE FAILED|HTTP 4\d\d|ApiException
  remedy: The manifest is not at fault. Use releases of the two controllers that work together, and delete and resubmit the job.
  examples: |
    ERROR Reconciler error {"error": "Job.batch \"j-node-0\" is invalid: spec.template: Invalid value: {}: field is immutable"}
    admission webhook "vworkload.kb.io" denied the request: spec.podSets: Invalid value: null: field is immutable

- cause: crd-not-served
  means: the API server does not serve that kind, or that version of it
  seen_in: [tool, api]
  says: |
    no matches for (kind|\S+, (Kind|Resource)=)|ensure CRDs are installed first|if kind is a CRD, it should be installed
    the server doesn.t have a resource type
    could not find the requested resource.*(jobs|kubeflow\.org)|(tf_?jobs?|kubeflow\.org).*could not find the requested resource
    (customresourcedefinitions?\S*|\bCRD) \W*\w+\.(kubeflow|tensorflow)\.org\W* (not found|is not (established|installed))
    no kind \W*\w+Job\W* is registered|No matches found for .*kubeflow\.org
    CRD (doesn.t|does not) exist|unable to retrieve the complete list of server APIs\W+kubeflow\.org
    (failed to find API group|Server is unable to handle) \W*(kubeflow|tensorflow)\.org|while custom resource definition is terminating
    API version in the data \(kubeflow\.org\S* does not match
    \w+job\S* (api|crd) (is )?not (found|installed|enabled)|(mpi|tf|pytorch|training)-operator is not installed|failed to get API group resources.*(jobset|kueue|ray\.io|volcano|kubeflow)
  details:
    'kind \W*(\w+)\W* in version \W*([\w./-]+)': 'Nothing serves \1 in \2.'
  remedy: Install the operator or CRD that brings that kind and wait until it is served, or use an apiVersion that `kubectl api-resources` lists.
  examples: |
    error: resource mapping not found for name: "j" namespace: "" from "j.yaml": no matches for kind "TFJob" in version "kubeflow.org/v1beta1"
    error: the server doesn't have a resource type "tfjobs"
    Failed to list *v1.TFJob: the server could not find the requested resource (get tfjobs.kubeflow.org)
    Error from server (NotFound): customresourcedefinitions.apiextensions.k8s.io "tfjobs.kubeflow.org" not found
    error: unable to decode "j.yaml": no kind "TFJob" is registered for version "kubeflow.org/v1alpha2"
    {"level":"info","msg":"CRD doesn't exist. Exiting"}
    failed to get restmapping: failed to find API group "kubeflow.org"
    the API version in the data (kubeflow.org/v1beta2) does not match the expected API version (kubeflow.org/v1)
    ERRO the tf-operator is not installed
  # Kubernetes removed these kinds' old versions. No CRD would bring them back.
  unless: in version\W+(extensions|apps|policy|batch|autoscaling|(rbac|networking|admissionregistration|scheduling)[\w.]*\.k8s\.io)/v\dbeta
  harmless: |
    no matches for kind "Deployment" in version "extensions/v1beta1"

- cause: crd-not-served
  means: the API server does not know the path of that kind
  seen_in: [tool, api]
  # An absent object gets a Status that names it. Only an absent kind gets these.
  says: 404 page not found|the server could not find the requested resource
  unless: requested resource \(\s*(\w+ )?(pods|nodes|services|deployments)\b
  given: tf_?job|kubeflow\.org|custom_?object|ApiException|Exception when calling|HTTP response body|error when (creating|retrieving)
  examples: |
    kubernetes.client.exceptions.ApiException: (404)⏎Reason: Not Found⏎HTTP response body: 404 page not found
  harmless: |
    GET /dashboard: 404 page not found
    ApiException: (404) {"message":"tfjobs.kubeflow.org \"j\" not found"}
    the server could not find the requested resource ( pods/log tfjob-worker-0)

- cause: invalid-job-spec
  means: the job's manifest is not valid
  seen_in: [tool, api]
  says: |
    InvalidTFJobSpec|JobFailedValidation|JobSpec is not valid|Failed to (un)?marshal the object to \w*Job
    (no|one) container (named|with name) \W?(tensorflow|pytorch|xgboost|jax|paddle)|more than (1|one) Chief
    admission webhook \W*\S*job\S* denied the request
    \w*Job(\.kubeflow\.org)? "[^"]*" is invalid|ValidationError\(\w+Job|Job in version \S+ cannot be handled
    strict decoding error|error validating data: .*(unknown|missing required) field
    spec\.\w*ReplicaSpecs\S* (in body |Required value|Invalid value|Unsupported value)
    cannot unmarshal \w+ into Go struct field \S*(Job|Replica|Container|EnvVar|PodSpec)
    \b(Pod|Service|Job(Set)?(\.batch|\.jobset\.x-k8s\.io)?) "[^"]*" is invalid|rejected our request .*\(p\w+ \w+jobs\.kubeflow
    error converting YAML to JSON
    \w+Job failed to setup|invalid (TF)?job spec|the spec is invalid|Image is undefined in the container|containers definition expected|quantities must match
    missing a container named|unknown field \W*spec\.\w*ReplicaSpecs|found invalid field \w+ for|(apiVersion|kind) not set\b
    (Failed to convert|cannot decode|error decoding) (the )?TFJob|TFJob\.Spec: \S*TFJobSpec
    \b(Ray(Cluster|Service)\.ray\.io|TrainJob\.trainer\.kubeflow\.org|\w*TrainingRuntime\.trainer\.kubeflow\.org) "[^"]*" is invalid|The Ray(Job|Cluster) spec is invalid
  unless: provided port is already allocated
  details:
    'unknown field \W*([\w.\[\]]+)': 'The installed CRD has no field \1: check its spelling, its indentation and the release.'
    'field is immutable': 'That field cannot change, so delete the job and create it again.'
    'container (?:named|with name) \W?(\w+)': 'Name the main container \1.'
  examples: |
    Warning  TFJobFailedValidation  TFJobSpec is not valid: Image is undefined in the container of Worker
    spec.tfReplicaSpecs[Worker].template.spec.containers: Required value: must have at least one container with name tensorflow
    admission webhook "validator.tfjob.training-operator.kubeflow.org" denied the request: spec.runPolicy.managedBy: field is immutable
    error validating data: ValidationError(TFJob.spec): unknown field "cleanPodPolicy" in org.kubeflow.v1.TFJob.spec
    POST /tfjobs: HTTP 400: strict decoding error: unknown field "spec.succesPolicy"
    validation failure list:⏎spec.tfReplicaSpecs.Worker.replicas in body should be greater than or equal to 1
    json: cannot unmarshal number into Go struct field EnvVar.value of type string
    Error creating: Pod "j-worker-0" is invalid: spec.containers[0].volumeMounts[0].name: Not found: "data"
    error parsing j.yaml: error converting YAML to JSON: yaml: line 12: did not find expected key
    E training.go:112] TfJob failed to setup: invalid job spec: tfReplicaSpec.TfPort can't be nil
    error validating "j.yaml": error validating data: kind not set
    v1.TFJob.Spec: v1.TFJobSpec.TFReplicaSpecs: readObjectStart: expect { or n, but found [
    The TrainJob.trainer.kubeflow.org "j" is invalid: spec.trainer.numNodes: Invalid value: "string"
  harmless: |
    The Service "gateway" is invalid: spec.ports[0].nodePort: Invalid value: 30080: provided port is already allocated

- cause: cluster-unreachable
  means: the API server does not answer
  seen_in: [tool]
  hint: true
  says: ^Unable to connect to the server|The connection to the server \S+ was refused
  # kubectl's address when it has no kubeconfig at all.
  unless: localhost:8080
  examples: |
    Unable to connect to the server: dial tcp 203.0.113.7:443: i/o timeout
  harmless: |
    The connection to the server localhost:8080 was refused - did you specify the right host or port?
