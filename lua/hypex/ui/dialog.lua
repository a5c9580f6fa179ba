--- A modal question or page. It does not block Neovim, and leaving it means no.
local Canvas = require("hypex.ui.canvas")
local mouse = require("hypex.ui.mouse")
local window = require("hypex.ui.window")

local M = {}

--- An answer comes after a pause. A key that comes sooner belongs to a sentence that was meant for elsewhere.
local PAUSE_MS = 400

local MAX_WIDTH = 76
local MOUSE_MOVE = vim.keycode("<MouseMove>")

local namespace = vim.api.nvim_create_namespace("hypex.dialog")

---@class hypex.Choice
---@field key string
---@field label? string for a button in the border
---@field line? integer the row that stands for it instead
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
---@param buttons hypex.Button[]
---@return integer window
local function open_window(spec, buttons)
  local canvas = Canvas.new("hypex-dialog")
  canvas:replace_all(spec.rows)
  vim.bo[canvas.buffer].bufhidden = "wipe"
  local decor = { relative = "editor", row = 0, col = 0, width = 1, height = 1, border = "rounded", zindex = 70 }
  decor.footer = mouse.footer(buttons)
  local float = window.open(canvas.buffer, decor, { winfixbuf = true })
  local function centre()
    local top, room = window.editor_area()
    local width = math.max(vim.o.columns <= MAX_WIDTH + 4 and vim.o.columns - 2 or MAX_WIDTH, 1)
    vim.api.nvim_win_set_width(float, width)
    local wanted = vim.api.nvim_win_text_height(float, {}).all
    local height = math.max(math.min(wanted, room - 2), 1)
    vim.api.nvim_win_set_config(float, {
      relative = "editor",
      row = top + math.floor((room - height - 2) / 2),
      col = (vim.o.columns - width) / 2 - 1,
      height = height,
      title = (" %s %s"):format(spec.title, wanted > height and "· scroll for more " or ""),
    })
  end
  centre()
  vim.api.nvim_create_autocmd("VimResized", { buffer = canvas.buffer, callback = centre })
  return float
end

--- Starts timing the keys. The result tells whether the last one came after a pause.
---@return fun(): boolean
local function watch_pauses()
  local last_key_at, pause = vim.uv.now(), 0
  vim.on_key(function(_, typed)
    if typed ~= "" and typed ~= MOUSE_MOVE then
      pause, last_key_at = vim.uv.now() - last_key_at, vim.uv.now()
    end
  end, namespace)
  return function()
    return pause >= PAUSE_MS
  end
end

---@param spec hypex.DialogSpec
function M.open(spec)
  if window.postpone(M.open, spec) then
    return
  end
  M.close()
  local restore_focus, has_paused, float = window.remember_focus(), watch_pauses(), nil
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
  local function leave()
    close()
    if spec.afterwards then
      vim.schedule(spec.afterwards)
    end
  end

  local by_key = { q = leave, ["<Esc>"] = leave, ["<C-c>"] = leave, n = spec.is_risky and leave or nil }
  local buttons, by_line = {}, {}
  for _, choice in ipairs(spec.choices) do
    local function run()
      local line = vim.fn.line(".")
      if not spec.is_risky or has_paused() then
        leave()
        choice.run(line)
      end
    end
    by_key[choice.key] = run
    if choice.line then
      by_line[choice.line] = run
    else
      table.insert(buttons, { text = choice.key .. " " .. choice.label, run = run })
    end
  end
  table.insert(buttons, { text = spec.is_risky and "n " .. (spec.refusal or "cancel") or "q close", run = leave })

  float, close_current = open_window(spec, buttons), close
  window.enter_in_normal_mode(float)
  local buffer = vim.api.nvim_win_get_buf(float)
  vim.api.nvim_create_autocmd("WinLeave", { buffer = buffer, once = true, callback = vim.schedule_wrap(close) })
  for key, run in pairs(by_key) do
    vim.keymap.set("n", key, run, { buffer = buffer, nowait = true })
  end
  mouse.map(buffer, function(place)
    return mouse.is_inside(place, float) and by_line[place.line] or mouse.button_at(place, float, buttons)
  end)
end

return M
