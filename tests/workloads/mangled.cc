/* Burns time in a C++ template, within a function that is inlined into it. */
#include <ctime>

namespace shop
{
inline __attribute__((always_inline)) void count(volatile long &left)
{
	while ((left = left - 1))
		;
}

template <typename Item> struct Cart {
	__attribute__((noipa)) static void total(Item rounds)
	{
		volatile long left = rounds;

		count(left);
	}
};
} // namespace shop

int main()
{
	while (clock() < CLOCKS_PER_SEC / 20)
		shop::Cart<int>::total(200000);
}
