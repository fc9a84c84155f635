#!/usr/bin/env bash
# Completion for the passl_* commands. In zsh, run `autoload bashcompinit && bashcompinit` first.

_passl() {
  local program=$1 word=$2 before=$3 words="" command=("$1")
  if [[ $word == -* ]]; then
    [[ $program == *passl_data && $COMP_CWORD -gt 1 ]] && command+=("${COMP_WORDS[1]}")
    words=$("${command[@]}" --help 2>/dev/null | sed -n '/^Options/,$p' | grep -oE -- '--[a-z][a-z-]*' | sort -u)
  elif [[ $program == *passl_data && $COMP_CWORD == 1 ]]; then
    words="check preview explore tile pack bench"
  else
    case $before in
      --format) words="safetensors onnx detectron2 paddle" ;;
      --device) words="auto cpu cuda" ;;
      --precision) words="fp32 bf16 fp16 fp64" ;;
      --config | --config-file | -c)
        # The bundled recipes are named in the refusal of one that is not there.
        words=$("${program%passl_*}passl_train" --config /dev/null/none 2>&1 | grep -oE '[a-z0-9_/]+\.yaml')
        words+=" $(compgen -f -X '!*.y*ml' -- "$word")"
        ;;
    esac
  fi
  # shellcheck disable=SC2207 # zsh has no mapfile
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}

complete -o default -F _passl passl_train passl_probe passl_embed passl_predict \
  passl_export passl_sweep passl_data
