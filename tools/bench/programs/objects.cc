// Little but new and delete: replace objects and arrays at random.

#include <cstdint>
#include <memory>
#include <vector>

struct shape {
	virtual ~shape() = default;
};

template <int corners> struct polygon : shape {
	polygon() { x[0] = 0; }
	float x[corners], y[corners];
};

static shape *
any_shape(unsigned kind)
{
	if (kind < 2)
		return new polygon<3>;
	if (kind == 2)
		return new polygon<8>;
	return new polygon<30>;
}

int
main()
{
	std::vector<std::unique_ptr<shape>> shapes(4096);
	std::vector<std::unique_ptr<char[]>> names(4096);
	std::uint64_t state = 1;

	for (unsigned i = 0; i < 10000000; i++) {
		state = state * 6364136223846793005U + 1442695040888963407U;
		shapes[state >> 52].reset(any_shape(i % 4));
		names[state >> 40 & 4095].reset(new char[8 + (state >> 32 & 127)]);
	}
}
