# Presses Tab in an interactive zsh after each line of input, and prints the command line then.
# Usage: zsh -f complete.zsh FOLDER-OF-COMPLETIONS
zmodload zsh/zpty

zpty shell zsh -f -i
zpty -w shell "PS1=; fpath=(${(q)1} \$fpath); autoload -U compinit; compinit -u -D; bindkey -e"
zpty -w shell 'report() { print -r -- $BUFFER >>completed; BUFFER=; print; print re""ported }'
zpty -w shell 'zle -N report; bindkey "^X" report; print se""t'
zpty -r shell output '*set*'
while IFS= read -r line; do
    zpty -w -n shell "$line"$'\t\x18'
    zpty -r shell output '*reported*'
done
zpty -d shell
cat completed
