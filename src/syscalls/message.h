/* The members of struct msghdr, and then of struct mmsghdr. Each takes a word on every ABI. */
#pragma once

enum message_word {
	MESSAGE_NAME,
	MESSAGE_NAME_LENGTH,
	MESSAGE_VECTORS,
	MESSAGE_VECTOR_COUNT,
	MESSAGE_CONTROL,
	MESSAGE_CONTROL_LENGTH,
	MESSAGE_FLAGS,
	MESSAGE_LENGTH,
};
