// Something for the compiler to do: ordinary use of the standard library.

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct Item {
	std::string name;
	std::vector<int> sales;
};

std::vector<std::string>
best_sellers(const std::map<std::string, std::shared_ptr<Item>> &stock)
{
	std::multimap<size_t, std::string> ranked;
	std::vector<std::string> names;

	for (const auto &entry : stock)
		ranked.emplace(entry.second->sales.size(), entry.second->name);
	for (const auto &entry : ranked)
		names.push_back(entry.second);
	std::reverse(names.begin(), names.end());
	return names;
}
