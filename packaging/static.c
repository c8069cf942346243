/* Linked into the static program only. */
#include <nss.h>

/*
 * Any other source of names is a module of the machine's own C library, which may crash this one.
 */
__attribute__((constructor)) static void look_up_names_in_files(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
}
