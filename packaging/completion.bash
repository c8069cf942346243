# shellcheck shell=bash
# Completion for weir. _weir_describe, which the build appends, sets `commands`, `starts_command`
# and `options`: for each spelling, what to offer as its argument, or nothing if it takes none.

_weir_offer() {
	local -a how
	case $1 in
	text) return ;;
	file) how=(-f) ;;
	folder) how=(-d) ;;
	command) how=(-c) ;;
	user) how=(-u) ;;
	pid) how=(-W "$(cd /proc && echo [0-9]*)") ;;
	*) how=(-W "$1") ;;
	esac
	[[ $1 == file || $1 == folder || $1 == command ]] && compopt -o filenames 2>/dev/null
	mapfile -t COMPREPLY < <(compgen "${how[@]}" -- "$2")
}

_weir() {
	local current=${COMP_WORDS[COMP_CWORD]} commands starts_command word wanted='' operands=0 i
	local options_ended=''
	local -A options=()
	_weir_describe "${COMP_WORDS[1]}"
	if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
		_weir_offer "$commands" "$current"
		return
	fi
	for ((i = 2; i < COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]}
		# The shell splits words at these, as in --format=pprof and sched:sched_switch.
		if [[ $word == [=:] ]]; then
			wanted=${wanted:-text}
		elif [[ $wanted ]]; then
			wanted=''
		elif [[ $word == -- ]]; then
			options_ended=yes
		elif [[ $word == -* && ! $options_ended ]]; then
			wanted=${options[$word]}
		else
			operands=$((operands + 1)) options_ended=${options_ended:-$starts_command}
		fi
	done
	if [[ $wanted ]]; then
		_weir_offer "$wanted" "${current#=}"
	elif [[ $current == -* && ! $options_ended ]]; then
		_weir_offer "${!options[*]}" "$current"
	elif [[ $starts_command ]] && ((!operands)); then
		_weir_offer command "$current"
	else
		_weir_offer file "$current"
	fi
}

complete -F _weir weir
