--- The buttons in the corner of the code window, above where the review stands.
local Canvas = require("hypex.ui.canvas")
local Rows = require("hypex.ui.rows")
local keys = require("hypex.keys")
local statusline = require("hypex.ui.statusline")
local window = require("hypex.ui.window")

local M = {}

local LABELS =
  { { "keep", "keep" }, { "revert", "revert" }, { "help", "keys" }, { "next", "next" }, { "finish", "end" } }

---@type integer?
local float
---@type hypex.Canvas?
local canvas

function M.close()
  window.close(float)
end

---@param text string
---@param actions table<string, fun()>
function M.show(text, actions)
  local room = vim.fn.winwidth(0)
  local buttons, buttons_width = statusline.pills(keys.buttons("review", LABELS, actions), room)
  text = statusline.fit(" " .. vim.trim(text) .. " ", room)
  canvas = canvas and canvas:is_alive() and canvas or Canvas.new("hypex-banner")
  canvas:replace_all(Rows.new():add(text, "HypexAccent"))
  local width = math.max(vim.fn.strdisplaywidth(text), buttons_width)
  local corner = { relative = "win", anchor = "SE", row = vim.fn.winheight(0), col = room, width = width, height = 2 }
  -- Moved, not opened anew: a click would fall through a window that is not drawn yet.
  float = window.place(
    float,
    canvas.buffer,
    vim.tbl_extend("error", corner, { focusable = false, mouse = true, border = "none", zindex = 40 }),
    { wrap = false, winbar = buttons, winhighlight = "WinBar:NormalFloat,WinBarNC:NormalFloat" }
  )
end

return M
