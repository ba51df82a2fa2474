#!/bin/sh
# A support bot for a bicycle shop. Options go to `threadkeep serve`; tools need a --model that can call them.
set -eu
here=$(dirname "$0")
export THREADKEEP_ASSISTANT_FILE="$here/assistant.toml"
export THREADKEEP_TOOLS_FILE="$here/shop_tools.py"
export THREADKEEP_HANDOFF=true
threadkeep library load "$here/help"
exec threadkeep serve "$@"
