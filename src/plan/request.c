#include "plan/request.h"

struct error *request_add_selectors(struct request *request, selector_vector *selectors,
				    const char *text)
{
	request->latest = selectors;
	request->latest_from = selectors->count;
	return selectors_parse(text, selectors);
}
