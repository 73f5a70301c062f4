-- Build expression trees, differentiate them, and print them into strings.

---@param depth integer
---@param seed integer
---@return table
local function build(depth, seed)
	if depth == 0 then
		return seed % 3 == 0 and { op = "x" } or { op = "n", value = seed % 10 }
	end
	return { op = seed % 4 == 0 and "*" or "+",
	    build(depth - 1, seed * 5 % 1009), build(depth - 1, (seed * 7 + 1) % 1013) }
end

---@param node table
---@return table
local function derive(node)
	if node.op == "+" then
		return { op = "+", derive(node[1]), derive(node[2]) }
	elseif node.op == "*" then
		return { op = "+", { op = "*", derive(node[1]), node[2] },
		    { op = "*", node[1], derive(node[2]) } }
	end
	return { op = "n", value = node.op == "x" and 1 or 0 }
end

---@param node table
---@return string
local function show(node)
	if node[1] then
		return "(" .. show(node[1]) .. node.op .. show(node[2]) .. ")"
	end
	return node.op == "x" and "x" or tostring(node.value)
end

local kept, length = {}, 0
for i = 1, 400 do
	kept[i % 100 + 1] = derive(build(8, i))
	length = length + #show(kept[i % 100 + 1])
end
print(length)
