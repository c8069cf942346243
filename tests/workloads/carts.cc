// C++ functions: overloads, a template, and one that throws through its caller.
#include <cstdio>
#include <stdexcept>

#define PROBED __attribute__((noipa))

namespace shop
{
struct Counted {
	int count = 0;
};

struct Cart : Counted {
	PROBED void add(int items)
	{
		count += items;
	}
	PROBED int operator()(int scale)
	{
		return count * scale;
	}
	PROBED void add(const char *name, long items)
	{
		count += items;
	}
};

template <typename Number> PROBED Number twice(Number number)
{
	return 2 * number;
}

PROBED int check(int number)
{
	if (number % 3 == 0)
		throw std::runtime_error("a multiple of three");
	return number;
}

PROBED int pay(int number)
{
	return check(number) + 100;
}

PROBED int forward(int number)
{
	if (number % 2)
		return twice(number);
	return -1;
}
} // namespace shop

int main()
{
	shop::Cart cart;
	int caught = 0;

	for (int i = 0; i < 9; i++) {
		cart.add(i);
		if (i < 4)
			cart.add("pear", 10);
		cart(i);
		shop::twice<long>(i);
		shop::forward(i);
		try {
			shop::pay(i);
		} catch (const std::runtime_error &) {
			caught++;
		}
	}
	std::printf("%d\n", caught);
}
