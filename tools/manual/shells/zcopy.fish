# Completion of the zcopy command for fish. The command itself gives the answers.

function __zcopy_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l program (string replace --regex -- '^~/' $HOME/ $words[1])
    set -l answer ($program --complete $words[2..] "$typed" 2>/dev/null)
    # A candidate must be the whole word, with any --option= that it starts with.
    set -l option (string match --regex -- '^--[^=]*=' "$typed")
    set -l value (string replace --regex -- '^--[^=]*=' '' "$typed")

    switch "$answer[1]"
        case files
            string join \n -- "$option"(__fish_complete_path "$value")
        case folders
            string join \n -- "$option"(__fish_complete_directories "$value")
        case words
            string join \n -- "$option"$answer[2..]
        case program
            set -e words[1..(contains --index -- -- $words)]
            complete --do-complete (string join ' ' -- (string escape -- $words) "$typed")
    end
end

complete --command zcopy --no-files --arguments '(__zcopy_complete)'
