# For docs/checked.md and docs/methods.md: where each recipe differs from its source on purpose, and any other evidence.
finetune: {}
replay: {differs: "A `total` budget is rounded down for each class."}
lwf: {differs: "Its weight is the paper's 1, where PyCIL has 3."}
lwm:
  differs: "The student's attention map stays in the graph. In FACIL it does not, so there that loss trains nothing."
ewc: {differs: "Weight decay also reaches old classes' weights, as in PyCIL. The Fisher estimate leaves batch norm's statistics alone."}
si: {differs: "Its weight and damping suit Mammoth's class-incremental runs; the paper's were for tasks that are known. Gradients are not clipped to 1, and the classes' own weights are not held."}
freeze: {evidence: "Nothing outside the project"}
joint: {evidence: "RanPAC's [published probe](evidence.md#published-figures), within 0.01"}
gdumb: {differs: "Its warm-up pass has half the rate, not a tenth. It reports the last pass, where its authors' code reports the best on the test images."}
mas: {differs: "By default it squares the outputs' length, as in the paper, where the reference takes their mean square."}
gem: {differs: "Like its authors' code it never trains on the stored images. The reference does, which is `rehearse: true`, and was checked too."}
agem: {differs: "Its memory holds random images of every class, not one batch of each task."}
icarl: {differs: "A `total` budget is rounded down, not up. FACIL's softmax for the new classes is `form: softmax`, and was checked against FACIL."}
lucir: {differs: "A `total` budget is rounded down, not up, and old classes are not herded again. It validates on its whole loss."}
eeil:
  differs: "Unlike FACIL's it distils every old task in both phases, balances class by class, and adds no gradient noise."
der: {differs: "Like PyCIL's it has no masks and no pruning, and aligns the class weights where the authors retrain them."}
wa: {differs: "Like PyCIL's it does not clip the class weights at 0. It is scored after they are aligned, and PyCIL's before. The form for prototype heads is ours."}
bic:
  differs: >-
    The bias is fitted by plain cross-entropy, as in the paper; `double_softmax: true` is PyCIL's, and was the one checked.
    Batch norm is held during that fit, which has a cosine schedule.
podnet:
  differs: >-
    Like PyCIL's, the last phase also trains the backbone,
    the loss has no margin, and the proxies start at random. The distillation's weight is the authors' 3, where PyCIL has 5.
foster: {differs: "It predicts and herds by the compressed network, as the paper predicts. PyCIL does both by the two backbones."}
derpp:
  differs: >-
    The head has no outputs for later classes, so those have no stored logits. `head: reserved` is Mammoth's, and was the
    one checked.
er_ace: {differs: "The head has no outputs for later classes. Like Mammoth's it replays from the second task on."}
lora: {differs: "BEiT, EVA and Swin V2 use their `qkv` weights without calling that layer, and so need other `targets`."}
l2p: {differs: "No vote over a test batch. Prompts get no position embedding, which in PILOT only shifts their start. The pool is the paper's; its authors' code chooses 4 prompts of length 10."}
dualprompt: {differs: "No vote over a test batch, and no keys of tasks to come. PILOT's reshape gives half of a batch keys for values, and the rest values for keys."}
coda_prompt: {differs: "Components are stated for each task, not as a pool for all. A last, small batch is kept."}
aper: {differs: "It is the paper's form with adapters."}
ranpac_adapter: {differs: "It scores by the ridge classifier itself, as RanPAC's code does. PILOT first scales each class's weights to length 1."}
slca: {differs: "The variance that is added before sampling rises above 1e-4 for embeddings whose variances sum to over 1,000."}
ease: {}
inflora:
  differs: >-
    `rising_tasks` stands for the number of tasks. It keeps the protected directions even when the free ones are fewer, which
    is the same projection.
ncm: {evidence: "RanPAC's [published table](evidence.md#published-figures), within 0.005"}
simplecil: {evidence: "RanPAC's [published table](evidence.md#published-figures), within 0.005"}
ridge: {evidence: "RanPAC's [published table](evidence.md#published-figures), within 0.005"}
ranpac:
  evidence: "RanPAC's [published table](evidence.md#published-figures), within 0.005"
  differs: "It has no adapter; `ranpac_adapter` has."
fetril:
  differs: "The first task trains in one stage, without AugMix and Lookahead. The SVMs are solved together, by L-BFGS."
fecam:
  differs: "The first task trains a linear head, not a cosine one, and is scored by the same rule as the later ones. Transformers get that rule too, with a power that keeps the sign; its authors drop the power for them."
ldc:
  differs: "The map is solved exactly, with a ridge towards the identity, not by Adam."
pass:
  differs: >-
    Means come from unaugmented images. Their second forward pass, which moves batch norm twice a step, is left out.
sdc:
  evidence: "The tests' own calculation from drift fusion's supplement"
  differs: "As in that supplement it moves PASS's Gaussians. The original, with a triplet loss, is not implemented."
drift_fusion: &reconstruction {evidence: "Nothing outside the project. It is a [reconstruction](choosing.md#drift-fusion), and no code is public"}
feature_drift: *reconstruction
semantic_drift: *reconstruction
efc: {differs: "It is EFC++. The rotations' outputs have no bias, and drift is measured on unaugmented images."}
adagauss:
  differs: >-
    A last, small batch is kept, and the backbone also trains in the first 1% of the epochs. On pretrained weights it
    keeps the options of their CIFAR-100 runs.
icicle_code:
  differs: >-
    It counts a plateau from the end of the warm-up, runs k-means for up to 50 iterations and not 10, and projects onto
    training images only.
icicle_paper: {evidence: "Its parts, through `icicle_code`", differs: "It follows the paper where that and the code differ. Its warm-up is a quarter of the epochs, which is 6 where the paper has 5."}
icicle: {evidence: "It is `icicle_code`"}
icicle_plus: {evidence: "Its head and losses, against independent calculations", differs: "It is our variation, for few images."}
drift_fusion_plus: &ours {evidence: "Nothing outside the project. It is our own"}
patch_mean: *ours
patch_tune: *ours
patch_sparse: *ours
dpcr:
  differs: >-
    By default it does not project a class's map. Its authors' code does so only where a singular value is exactly 0, which
    rounding decides. Each class counts with its own number of images.
clip: {evidence: "Continual-CLIP's [published figures](evidence.md#published-figures)"}
mos: {differs: "Adapters are merged once a step, as in the paper. PILOT merges them in every block's forward pass, also in evaluation."}
sd_lora: {differs: "A magnitude starts at its authors' 0.8, where LibContinual has 1."}
cls_er: {differs: "The head has no outputs for later classes."}
