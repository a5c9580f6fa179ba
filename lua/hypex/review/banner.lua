--- The line in the corner of the code window that says where a review stands.
local Canvas = require("hypex.ui.canvas")
local Rows = require("hypex.ui.rows")
local keys = require("hypex.keys")
local statusline = require("hypex.ui.statusline")
local window = require("hypex.ui.window")

local M = {}

local HINTS = { { "next", "next" }, { "keep", "keep" }, { "revert", "revert" }, { "help", "keys" } }

---@type integer?
local float

function M.close()
  window.close(float)
end

---@param text string
function M.show(text)
  M.close()
  local hints = {}
  for _, hint in ipairs(HINTS) do
    local key = keys.label("review", hint[1])
    table.insert(hints, key and key .. " " .. hint[2])
  end
  local room, help = vim.fn.winwidth(0), " " .. table.concat(hints, "  ") .. " "
  if vim.fn.strdisplaywidth(help) > room then
    help = " " .. table.concat(hints, "  ", 2) .. " "
  end
  local rows = Rows.new()
    :add(statusline.fit(" " .. text .. " ", room), "HypexAccent")
    :add(statusline.fit(help, room), "HypexMuted")
  local canvas = Canvas.new("hypex-banner")
  canvas:replace_all(rows)
  vim.bo[canvas.buffer].bufhidden = "wipe"
  local width = math.max(vim.fn.strdisplaywidth(rows.lines[1]), vim.fn.strdisplaywidth(rows.lines[2]))
  local corner = { relative = "win", anchor = "SE", row = vim.fn.winheight(0), col = room, width = width, height = 2 }
  float = window.open(
    canvas.buffer,
    vim.tbl_extend("error", corner, { focusable = false, border = "none", zindex = 40 }),
    { wrap = false }
  )
end

return M
