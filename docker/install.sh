#!/bin/sh
# install.sh SOURCE TARGET cpu|cuda: the image's install step, which CI also runs outside Docker.
set -eu
python3 -m venv "$2"
torch=$(grep '^torch==' "$1/requirements.txt")
if [ "$3" = cpu ]; then
  # PyPI's Linux build brings gigabytes of CUDA. An empty TORCH_CPU_INDEX leaves the choice to pip's own settings.
  index=${TORCH_CPU_INDEX-https://download.pytorch.org/whl/cpu}
  "$2/bin/pip" install --no-cache-dir --no-deps ${index:+--index-url "$index"} "$torch"
fi
"$2/bin/pip" install --no-cache-dir "$1" "$torch"
