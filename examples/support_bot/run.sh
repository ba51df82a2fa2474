#!/bin/sh
# A support bot for a bicycle shop. Options go to `threadkeep serve`; tools need a --model that can call them.
set -eu
here=$(dirname "$0")
export THREADKEEP_ASSISTANT_FILE="$here/assistant.toml"
export THREADKEEP_TOOLS_FILE="$here/shop_tools.py"
export THREADKEEP_HANDOFF=true

# The articles must go to the database that the server will read.
previous=
for argument do
  case $previous in
    --data-dir) export THREADKEEP_DATA_DIR="$argument" ;;
    --database-url) export THREADKEEP_DATABASE_URL="$argument" ;;
  esac
  case $argument in
    --data-dir=*) export THREADKEEP_DATA_DIR="${argument#*=}" ;;
    --database-url=*) export THREADKEEP_DATABASE_URL="${argument#*=}" ;;
    --help) exec threadkeep serve --help ;;
  esac
  previous=$argument
done

threadkeep library load "$here/help"
exec threadkeep serve "$@"
