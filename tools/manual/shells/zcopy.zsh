#compdef zcopy
# Completion of the zcopy command for zsh. The command itself gives the answers.

local -a answer candidates
answer=("${(@f)$(${(Q)~words[1]} --complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")

if [[ $answer[1] == program ]]; then
  local dashes=$words[(i)--]
  shift $dashes words
  ((CURRENT -= dashes))
  _normal
  return
fi

compset -P 1 '--*='
case $answer[1] in
  files) _files ;;
  folders) _files -/ ;;
  words)
    # _describe takes candidate:description, or the candidate alone.
    candidates=(${${answer[2,-1]%$'\t'}/$'\t'/:})
    _describe 'zcopy argument' candidates
    ;;
esac
