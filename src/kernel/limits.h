/* Resource limits: weir lifts its own, and its command gets those that weir was given. */
#pragma once

void limits_raise(void);
/* Safe between fork and exec. */
void limits_restore(void);
