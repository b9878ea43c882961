- cause: data-download-failed
  means: Hugging Face's Hub refuses the pod a model or a data set
  seen_in: [log]
  says: |
    GatedRepoError|trying to access a gated repo|is a gated (repository|dataset)|Cannot access gated repo|Access to (model|dataset) \S+ is restricted
    LocalTokenNotFoundError|Invalid user token|Invalid credentials in Authorization header|40[13] (Client Error|Unauthorized|Forbidden).*(huggingface|hf)\.co
  unless: warning|silently ignoring
  refuted_by: Repository Not Found|not a valid model identifier
  remedy: Accept the repository's terms, and give every pod an HF_TOKEN that has the right to it, from a Secret.
  examples: |
    OSError: You are trying to access a gated repo.
    httpx.HTTPStatusError: Client error '401 Unauthorized' for url 'https://huggingface.co/api/whoami-v2'

- cause: data-download-failed
  means: the model or data set is neither in that folder nor on Hugging Face's Hub
  seen_in: [log]
  says: |
    (Repository|Revision|Dataset|DataFiles)NotFoundError|Repository Not Found for url|is not a local folder and is not a valid model identifier|is not a valid git identifier
    HFValidationError|Repo id must (be in the form|use alphanumeric)|Incorrect path_or_model_id|doesn.t exist on the Hub|(404 Client Error|Client error \W404).*(huggingface|hf)\.co/
    does not appear to have (a file|files) named|Error no file named \S+.* found in directory|Can.t load (tokenizer|the model|the configuration) (for|of) |Can.t find \Wadapter_config\.json|Couldn.t find (a dataset script|any data file) at
  unless: warning|silently ignoring
  refuted_by: couldn.t connect to|Max retries exceeded|LocalEntryNotFoundError|429 Client Error
  cleared_by_training: true
  remedy: Check the name and revision, and HF_TOKEN if it is private. If it is a path, check that every pod has that folder, with all its files.
  examples: |
    OSError: acme/modle is not a local folder and is not a valid model identifier listed on the Hub
    huggingface_hub.errors.HFValidationError: Repo id must be in the form 'repo_name' or 'namespace/repo_name': '/models/a/b'.
    OSError: /out/checkpoint-50 does not appear to have a file named config.json.
    404 Client Error: Not Found for url: https://huggingface.co/acme/modle/resolve/main/config.json

- cause: data-download-failed
  means: Hugging Face's Hub limits how often the job may call it
  seen_in: [log]
  says: '\b429\b.*Too Many Requests.*(huggingface|hf)\.co|HfHubHTTPError\W+(\(Request ID.*\n\W*)?429|We had to rate limit (you|your IP)'
  unless: Retrying|thrown while requesting
  remedy: Download once into a shared HF_HOME, and run the ranks with HF_HUB_OFFLINE=1. An HF_TOKEN raises the limit.
  examples: |
    huggingface_hub.errors.HfHubHTTPError: 429 Client Error: Too Many Requests for url: https://hub.example.org/api/models/m

- cause: data-download-failed
  means: the files are not in the cache, and Hugging Face's Hub cannot be reached
  seen_in: [log]
  says: |
    LocalEntryNotFoundError|OfflineModeIsEnabled|couldn.t connect to \S+ to load (this|the) (file|model)|Couldn.t reach \S+ on the Hub|outgoing traffic has been disabled|cannot find the requested files in the (local|disk) cache
    HfHubHTTPError: |Consistency check failed: file should be of size|CAS service error|An error occurred while downloading using .hf_transfer|specific connection error when trying to load
  unless: warning|silently ignoring|Retrying|Using the latest cached
  cleared_by_training: true
  remedy: Download the files first into a volume at HF_HOME, or let pods reach the Hub or a mirror (HF_ENDPOINT), with HF_HUB_OFFLINE unset.
  remedies:
    CAS service|hf_transfer|Consistency check: Download again, with HF_HUB_DISABLE_XET=1 and without hf_transfer, and check the free space under HF_HOME.
  examples: |
    OSError: We couldn't connect to 'https://hub.example.org' to load the files, and couldn't find them in the cached files.
    OSError: Consistency check failed: file should be of size 4096 but has size 512 (model.safetensors).
