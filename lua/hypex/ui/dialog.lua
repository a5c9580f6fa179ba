--- A modal question or page. It does not block Neovim, and leaving it means no.
local Canvas = require("hypex.ui.canvas")
local window = require("hypex.ui.window")

local M = {}

--- An answer comes after a pause. A key that comes sooner belongs to a sentence that was meant for elsewhere.
local PAUSE_MS = 400

local MAX_WIDTH = 76

local namespace = vim.api.nvim_create_namespace("hypex.dialog")

---@class hypex.Choice
---@field key string
---@field label? string
---@field run fun(line: integer)

---@class hypex.DialogSpec
---@field title string
---@field rows hypex.Rows
---@field choices hypex.Choice[]
---@field is_risky? boolean
---@field refusal? string what saying no means
---@field afterwards? fun() runs after any key that closes it

---@type fun()?
local close_current

function M.close()
  if close_current then
    close_current()
  end
end

---@param spec hypex.DialogSpec
function M.open(spec)
  if window.postpone(M.open, spec) then
    return
  end
  M.close()
  local canvas = Canvas.new("hypex-dialog")
  canvas:replace_all(spec.rows)
  vim.bo[canvas.buffer].bufhidden = "wipe"

  local hints = vim.iter(spec.choices):map(function(choice)
    return choice.label and choice.key .. " " .. choice.label
  end)
  local footer = " "
    .. table.concat(
      vim.list_extend(hints:totable(), { spec.is_risky and "n " .. (spec.refusal or "cancel") or "q close" }),
      "  "
    )
    .. " "
  local top, room = window.editor_area()
  local width = math.max(math.min(MAX_WIDTH, vim.o.columns - 4), 1)
  local placement = { relative = "editor", row = top, col = (vim.o.columns - width) / 2 - 1, width = width, height = 1 }
  local decor = { border = "rounded", title = " " .. spec.title .. " ", footer = footer, zindex = 70 }
  local float = window.open(canvas.buffer, vim.tbl_extend("force", placement, decor), { winfixbuf = true })
  local wanted = vim.api.nvim_win_text_height(float, {}).all
  placement.height = math.max(math.min(wanted, room - 2), 1)
  placement.title = wanted > placement.height and decor.title .. "· scroll for more " or nil
  placement.row = top + math.floor((room - placement.height - 2) / 2)
  vim.api.nvim_win_set_config(float, placement)

  local restore_focus, last_key_at, pause = window.remember_focus(), vim.uv.now(), 0
  vim.on_key(function(_, typed)
    if typed ~= "" then
      pause, last_key_at = vim.uv.now() - last_key_at, vim.uv.now()
    end
  end, namespace)
  local function close()
    if close_current == close then
      close_current = nil
      vim.on_key(nil, namespace)
    end
    if vim.api.nvim_get_current_win() == float then
      restore_focus()
    end
    window.close(float)
  end
  close_current = close
  window.enter_in_normal_mode(float)
  vim.api.nvim_create_autocmd("WinLeave", { buffer = canvas.buffer, once = true, callback = vim.schedule_wrap(close) })

  local function leave()
    close()
    if spec.afterwards then
      vim.schedule(spec.afterwards)
    end
  end
  for _, key in ipairs({ "q", "<Esc>", "<C-c>", spec.is_risky and "n" or nil }) do
    vim.keymap.set("n", key, leave, { buffer = canvas.buffer, nowait = true })
  end
  for _, choice in ipairs(spec.choices) do
    vim.keymap.set("n", choice.key, function()
      local line = vim.fn.line(".")
      if not spec.is_risky or pause >= PAUSE_MS then
        leave()
        choice.run(line)
      end
    end, { buffer = canvas.buffer, nowait = true })
  end
end

return M
