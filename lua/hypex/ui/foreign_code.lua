--- Highlights code in a language that the host lacks with Neovim's own parser, once it comes into view.
local Paint = require("hypex.ui.paint")

local M = {}

local CONTEXT_ROWS = 60

---@param name string
---@return string? language
---@return vim.treesitter.Query?
local function parser_for(name)
  local filetype = name:find("^[%w_]+$") and (vim.filetype.match({ filename = "code." .. name }) or name)
  local language = filetype and vim.treesitter.language.get_lang(filetype)
  if language and vim.treesitter.language.add(language) then
    return language, vim.treesitter.query.get(language, "highlights")
  end
end

---@param name string
---@param lines string[]
---@param paints hypex.Paint[]
---@param start integer the place of the first line in `paints`
local function fill(name, lines, paints, start)
  local language, query = parser_for(name)
  if not language or not query then
    return
  end
  local source = table.concat(lines, "\n") .. "\n"
  local tree = assert(vim.treesitter.get_string_parser(source, language):parse())[1]
  for id, node in query:iter_captures(tree:root(), source) do
    local capture = query.captures[id]
    local first_row, first_column, last_row, last_column = node:range()
    for row = first_row, (capture:find("^_") or capture:find("spell$")) and -1 or math.min(last_row, #lines - 1) do
      local from, to = row == first_row and first_column or 0, row == last_row and last_column or #lines[row + 1]
      paints[start + row] = paints[start + row] .. Paint.span(from, to, "@" .. capture)
    end
  end
end

--- Fills in the paint of `line` and of its neighbours in the same block.
---@param buffer integer
---@param paints hypex.Paint[]
---@param line integer
function M.highlight(buffer, paints, line)
  local pending = paints[line]
  local first, last = line, line
  while first > line - CONTEXT_ROWS and paints[first - 1] == pending do
    first = first - 1
  end
  while last < line + CONTEXT_ROWS and paints[last + 1] == pending do
    last = last + 1
  end
  for index = first, last do
    paints[index] = ""
  end
  -- A broken parser or query of the user's leaves the code plain.
  pcall(fill, pending:sub(2), vim.api.nvim_buf_get_lines(buffer, first - 1, last, false), paints, first)
end

return M
