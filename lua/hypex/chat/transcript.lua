--- The transcript buffer: a view that the host fills, and that nothing is read back from.
local Canvas = require("hypex.ui.canvas")
local Rows = require("hypex.ui.rows")

local M = {}

local namespace = vim.api.nvim_create_namespace("hypex.transcript")
---@type hypex.Canvas?
local canvas
---@type string[]
local welcome = {}
---@type string[]?
local shown_welcome

---@param current hypex.Canvas
local function update_welcome(current)
  local wanted = #current.paints == 0 and welcome or {}
  if not vim.deep_equal(wanted, shown_welcome) then
    shown_welcome = wanted
    local lines = vim.tbl_map(function(line)
      return { { line, "HypexMuted" } }
    end, wanted)
    vim.api.nvim_buf_set_extmark(current.buffer, namespace, 0, 0, { id = 1, virt_lines = lines })
  end
end

--- Of a very long chat, the host draws only the end until then.
local function ask_for_earlier_at_top()
  if vim.fn.line(".") == 1 and require("hypex.host").is_running() then
    require("hypex.host").gesture({ type = "earlier" })
  end
end

---@return hypex.Canvas
local function get_canvas()
  if canvas and canvas:is_alive() then
    return canvas
  end
  local is_replacement = canvas ~= nil
  canvas, shown_welcome = Canvas.new("hypex"), nil
  require("hypex.ui.window").name_buffer(canvas.buffer, "chat")
  update_welcome(canvas)
  vim.api.nvim_create_autocmd("CursorMoved", { buffer = canvas.buffer, callback = ask_for_earlier_at_top })
  if is_replacement and require("hypex.host").is_running() then
    require("hypex.host").gesture({ type = "redraw" })
  end
  return canvas
end

---@return integer
function M.buffer()
  return get_canvas().buffer
end

---@param lines string[]
function M.set_welcome(lines)
  welcome = lines
  update_welcome(get_canvas())
end

---@param window integer
---@return boolean
local function is_at_bottom(window)
  local last = vim.fn.line("$", window)
  local is_on_last_line = vim.api.nvim_win_get_cursor(window)[1] == last
  if window == vim.api.nvim_get_current_win() then
    return is_on_last_line and not vim.fn.mode():find("^[vV\22]")
  end
  return is_on_last_line or vim.fn.line("w$", window) == last
end

---@param window integer
function M.scroll_to_bottom(window)
  vim.api.nvim_win_set_cursor(window, { vim.fn.line("$", window), vim.v.maxcol - 1 })
end

---@param splice { first: integer, last: integer, rows: hypex.Rows }
function M.splice(splice)
  local current = get_canvas()
  -- Rows meant for a buffer that the user deleted. The host is drawing the new one.
  if splice.last > #current.paints then
    return
  end
  local following = vim.tbl_filter(is_at_bottom, vim.fn.win_findbuf(current.buffer))
  current:splice(splice.first, splice.last, splice.rows)
  update_welcome(current)
  for _, window in ipairs(following) do
    M.scroll_to_bottom(window)
  end
end

--- A page such as /help is read from its top.
---@param rows integer how many it has, at the end of the transcript
function M.show_page(rows)
  for _, window in ipairs(vim.fn.win_findbuf(M.buffer())) do
    local first = math.max(vim.fn.line("$", window) - rows + 1, 1)
    if first < vim.fn.line("w0", window) and is_at_bottom(window) then
      vim.api.nvim_win_set_cursor(window, { first, 0 })
      vim.fn.win_execute(window, "normal! zt")
    end
  end
end

function M.clear()
  M.splice({ first = 0, last = #get_canvas().paints, rows = Rows.new() })
end

--- For when there is no host to say it. The next host draws the transcript anew.
---@param message string
function M.append_error(message)
  local count = #get_canvas().paints
  M.splice({ first = count, last = count, rows = Rows.new():add("\n✗ " .. message, "HypexError") })
end

---@param row integer counted from 0
function M.move_cursor(row)
  if vim.api.nvim_get_current_buf() == M.buffer() then
    vim.api.nvim_win_set_cursor(0, { math.min(row + 1, vim.fn.line("$")), 0 })
  end
end

return M
