local -a commands specifications
_weir_describe $words[2]
if ((CURRENT == 2)) || [[ $words[2] == help ]]; then
	_describe command commands
else
	shift words
	((CURRENT--))
	_arguments -s -S $specifications
fi
