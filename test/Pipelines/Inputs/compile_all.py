"""compile_all.py GRAPH FOLDER: compiles the folder's models with NVRTC, for each target.

Prints the kinds of kernel that were compiled, and the device functions that none of them calls.
"""

import re
import subprocess
import sys
from pathlib import Path

graph, folder = sys.argv[1], Path(sys.argv[2])


def compiled_cuda(model, arch):
    text = model.read_text()
    if arch != "sm_90a":
        text = text.replace("wgmma", "mma")
    cuda, cubin = (folder / f"{model.stem}-{arch}.{suffix}" for suffix in ("cu", "cubin"))
    options = ["--graph", graph, "--arch", arch, "--emit-cuda", cuda, "--emit-cubin", cubin]
    subprocess.run(["gnn-run", "-", *options], input=text, text=True, stdout=sys.stderr, check=True)
    return cuda.read_text()


def kinds_in(source):
    return set(re.findall(r"__global__[^{]*?\b([a-z]\w*?)(?:_\d+)?\(", source))


kinds, sources = {}, ""
for arch in "sm_80", "sm_89", "sm_90", "sm_100", "sm_120", "sm_90a":
    source = "".join(compiled_cuda(model, arch) for model in sorted(folder.glob("*.mlir")))
    kinds[arch] = kinds_in(source)
    print(f"{arch}:", *sorted(kinds[arch]))
    sources += source
print("only on sm_90a:", *sorted(kinds["sm_90a"] - kinds["sm_80"]))
gathers = "".join(compiled_cuda(folder / f"{name}.mlir", "sm_75") for name in ("chain", "others"))
print("sm_75:", *sorted(kinds_in(gathers)))

definition = re.compile(r"^GNN_DEVICE .*?(\w+)\(", re.MULTILINE)
code = re.sub(r"//.*", "", definition.sub("", sources))
called = set(re.findall(r"(\w+)[<(]", code))
print("never called:", *sorted(set(definition.findall(sources)) - called))
