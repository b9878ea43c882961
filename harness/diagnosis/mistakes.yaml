# Each pattern is what a framework says of a mistake in the program that calls it, and maps to what mends that mistake.
Expected all tensors (to be )?on (the same|one) device|Input type \S+ and weight type \S+ should be|No backend type associated with device type cpu|Tensors must be CUDA and dense:
  Move the model, its inputs and any new tensor to this rank's device. Do not combine device_map="auto" with distributed training.
device_map=.auto.\W* in any distributed mode|loaded in 8-bit( or 4-bit)? precision (on a different device|with CPU or disk):
  Drop device_map="auto", or map the whole model to this rank's own GPU.
Expected to have finished reduction in the prior iteration|parameters that were not used in producing the loss:
  Some parameters get no gradient. Freeze them, or set find_unused_parameters=True.
Expected to mark a variable ready only once|has been marked as ready twice:
  Use gradient checkpointing with use_reentrant=False, and turn find_unused_parameters off.
does not require grad and does not have a grad_fn:
  The loss depends on no trainable parameter. With frozen weights and gradient checkpointing, call enable_input_require_grads() or set use_reentrant=False.
modified by an inplace operation|backward through the graph a second time:
  Find the operation with torch.autograd.set_detect_anomaly(True), and clone or detach its tensor.
Recomputed values for the following tensors have different metadata|different number of tensors was saved during the original forward:
  The checkpointed forward pass differs when it is repeated. Turn use_cache off, or set use_reentrant=True.
device-side assert triggered|srcIndex < srcSelectDimSize|t >= 0 && t < n_classes|index out of range in self:
  An index is out of range. Check labels, token ids and lengths against the model's sizes; CUDA_LAUNCH_BLOCKING=1 shows the line.
Attempting to unscale FP16 gradients|not implemented for .BFloat16|not implemented for .Half:
  Keep trainable weights in float32 under fp16 mixed precision, or use bf16 throughout. A CPU lacks some half-precision operations.
(must|to) have the same dtype|expected scalar type \w+ but found|Found dtype \w+ but expected|only supports? fp16 and bf16|flatten tensors with uniform dtype:
  Give the model and its inputs one dtype, by loading it in that dtype or under autocast.
size mismatch for \S+ copying a param|Error\(s\) in loading state_dict|Missing key in checkpoint state_dict|loaded state dict (contains|has) a (different number of )?parameter group:
  The checkpoint does not fit this model. Build it with the configuration and wrapping that it was saved with, and gather sharded weights first.
shapes cannot be multiplied|must match the size of tensor|shape \W\[.*\]\W is invalid for input of size|Sizes of tensors must match|Expected input batch_size|incompatible shapes:
  Print the shapes there, and make the data and the model's configuration agree.
stack expects each tensor to be equal size|Unable to create tensor, you should probably activate|does not have a padding token|if no padding token is defined:
  Pad or truncate the samples to one length in the collator, and give the tokenizer a pad_token.
Weights only load failed:
  Since 2.6, torch.load takes only weights by default. Allow the class with add_safe_globals, or pass weights_only=False for a file that you trust.
Cannot re-initialize CUDA in forked subprocess|before the current process has finished its bootstrapping phase:
  Start processes with `spawn`, under `if __name__ == "__main__"`, and leave CUDA alone until they have started.
Can.t pickle|cannot pickle|Can.t get local object|Could not serialize the (argument|function|put value):
  Define what other processes need at the top of a module, and create open files and clients inside them.
Default process group has not been initialized|initialize the default process group twice:
  Call init_process_group exactly once, before any collective, and start the program with torchrun.
DDP expects same model across all ranks|Detected mismatch between collectives on ranks|disagreement (on list \w+ )?between rank0 and rank\d:
  Build the same model on every rank, and have each call the same collectives in the same order.
Cannot copy out of meta tensor|cannot be called on meta tensors:
  The weights were never loaded. Load them without device_map or offloading, or use to_empty() and then load them.
Check batch related parameters|DeepSpeed config values that mismatch:
  Set those values to "auto" in DeepSpeed's configuration, or make train_batch_size the micro batch times the accumulation steps times the ranks.
no_sync context manager is incompatible with gradient partitioning|Zero-3 is not compatible with .low_cpu_mem_usage:
  That option does not work with this ZeRO stage. Drop it, or upgrade accelerate and transformers to versions made for this DeepSpeed.
Target modules? .* not (found in the base model|supported)|Please specify .target_modules|cannot perform fine-tuning on purely quantized models:
  Attach adapters whose target_modules name linear layers that this model has; print(model) lists them.
Could not find the transformer layer class to wrap:
  Name this model's own layer class in FSDP's wrapping policy.
did not return a loss from the inputs|No columns in the dataset match the model.s forward|chat_template is not set:
  Give the trainer the columns that it needs, labels among them, and a chat template if the data is conversations.
(is not|must be|should be)( evenly)? divisible by:
  Choose batch, model and parallelism sizes that divide as the message says.
Some specified arguments are not used by the HfArgumentParser|error\W (unrecognized arguments|the following arguments are required|argument --)|Could not override \W|ConfigAttributeError:
  Correct the arguments in the job's command, against the options of the installed version.
out of resource\W shared memory|OutOfResources:
  The Triton kernel is too large for this GPU. Lower its block sizes or num_stages.
DatasetGeneration(Cast)?Error|Couldn.t cast|ArrowInvalid|Column \S+ (not in the dataset|doesn.t exist|not found):
  Give every record the same columns and types, and the columns that the program names.
probability tensor contains either:
  The model's numbers are no longer finite. Use bf16 or float32 in place of fp16, lower the learning rate, and check the data.
longer than the maximum model length|maximum context length is|is larger than max_length:
  Truncate or filter the long prompts, or raise the model's length limit.
trust_remote_code=True:
  Pass trust_remote_code=True if you trust that repository, since a pod cannot answer the prompt.
api_key not configured|No API key configured:
  Give the pod WANDB_API_KEY from a Secret, or set WANDB_MODE=offline.
Received incompatible devices for \w+ computation:
  Put the arguments on one set of devices with jax.device_put. If a library makes the call, pin a JAX that it supports.
cannot import name \S+ from partially initialized module:
  Two modules import each other, or a file has the name of an installed package. Break the cycle, or rename the file.
ImportError\W cannot import name|\W\w*Trainer\W object has no attribute:
  The installed version has no such name. Correct it, or install the version that the program was written for.
got an unexpected keyword argument:
  The installed version does not take that argument. Rename or drop it, or install versions of the libraries that were released together.
FileNotFoundError\W+Errno 2\W|Can.t find a valid checkpoint at|No valid checkpoint found in:
  Check the path, and that its file is in the image or on a volume that every pod mounts.
(Tracer\w+Conversion|ConcretizationType|UnexpectedTracer)Error:
  A traced value is used as a Python value. Mark that argument static, or use jax.lax's control flow.
