# Completion for rnicctl in fish. The candidates come from `rnicctl --complete`.

function __rnicctl_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l program $words[1]
    set -e words[1]
    set -l lines ($program --complete $words "$typed" 2>/dev/null)
    switch "$lines[1]"
        case :files
            __fish_complete_path "$typed"
        case ':program *'
            set -l rest (string escape -- $words) "$typed"
            set -l place (string replace ':program ' '' -- $lines[1])
            complete --do-complete="$rest[$place..-1]"
        case '*'
            string join \n -- $lines
    end
end

complete --command rnicctl --no-files --arguments '(__rnicctl_complete)'
