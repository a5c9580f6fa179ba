--- A picker's search over a list that is at hand.
local M = {}

--- More than fit any screen. Typing finds the rest.
M.MAX_LISTED = 500

---@param item hypex.PickerItem
---@param characters integer[]
---@return hypex.PickerItem
local function with_matches(item, characters)
  local paint = item.paint or ""
  for _, character in ipairs(characters) do
    local first, last = vim.fn.byteidx(item.text, character), vim.fn.byteidx(item.text, character + 1)
    paint = paint .. require("hypex.ui.paint").span(first, last, "HypexMatch")
  end
  return vim.tbl_extend("force", item, { paint = paint })
end

---@param items hypex.PickerItem[]
---@return hypex.PickerSearch
function M.search_in(items)
  return function(query, answer)
    local found, positions = nil, {}
    if query:find("%S") then
      local candidates = vim.iter(ipairs(items)):map(function(index, item)
        return { index = index, text = item.text }
      end)
      found, positions = unpack(vim.fn.matchfuzzypos(candidates:totable(), query, { key = "text" }))
    end
    local matches = {}
    for position = 1, math.min(#(found or items), M.MAX_LISTED) do
      matches[position] = found and with_matches(items[found[position].index], positions[position]) or items[position]
    end
    answer(matches, ("%d/%d"):format(#(found or items), #items))
  end
end

--- Gives each of the host's items its row.
---@param listed { items: table[], rows: hypex.Rows }
---@return any[]
function M.items_of(listed)
  for position, item in ipairs(listed.items) do
    item.id, item.text, item.paint = item.id or position - 1, listed.rows.lines[position], listed.rows.paints[position]
  end
  return listed.items
end

return M
