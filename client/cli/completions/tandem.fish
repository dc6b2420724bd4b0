# Completion for fish. `tandem __complete` lists the choices.

function __tandem_choices
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    $words[1] __complete $words[2..] "$typed" 2>/dev/null
end

complete -c tandem -n 'count (__tandem_choices) >/dev/null' -f -a '(__tandem_choices)'
