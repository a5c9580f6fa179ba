--- A prompt above a fuzzy list, beside a preview. One is open at a time.
local Canvas = require("hypex.ui.canvas")
local Rows = require("hypex.ui.rows")
local keys = require("hypex.keys")
local mouse = require("hypex.ui.mouse")
local window = require("hypex.ui.window")

local M = {}

local MIN_WIDTH_SIDE_BY_SIDE = 110

---@class hypex.PickerItem
---@field id integer|string
---@field text string
---@field paint? hypex.Paint

--- It may answer later. An answer without a count is followed by another.
---@alias hypex.PickerSearch fun(query: string, answer: fun(matches: hypex.PickerItem[], count?: string))

--- It runs once the picker has closed.
---@class hypex.PickerAction
---@field label string
---@field run fun(item: any, preview?: hypex.Rows)
---@field needs_no_item? boolean

---@class hypex.PickerSpec
---@field title string
---@field verb string what choosing does
---@field query? string
---@field search hypex.PickerSearch
---@field request_preview fun(item: any) to be answered through `show_preview`
---@field on_choose fun(item: any, preview: hypex.Rows)
---@field scope? hypex.KeyScope of `actions`
---@field actions? table<string, hypex.PickerAction>

---@class hypex.Picker
---@field spec hypex.PickerSpec
---@field matches hypex.PickerItem[]
---@field selected integer
---@field list hypex.Canvas
---@field preview hypex.Canvas
---@field windows { prompt: integer, list: integer, preview: integer }
---@field restore_focus fun()
---@field query? string that `matches` are for
---@field is_searching? boolean
---@field deferred? fun() a key that came before the matches for what was typed
---@field awaited? hypex.PickerItem whose preview is on its way
---@field previewed? hypex.PickerItem
---@field focus? integer the line of the preview that is kept in view

---@type hypex.Picker?
local current

---@return table<"prompt"|"list"|"preview", vim.api.keyset.win_config>
local function placements()
  local top, room = window.editor_area()
  local margin = vim.o.columns >= MIN_WIDTH_SIDE_BY_SIDE + 2 and 2 or 0
  local width, height =
    math.max(math.min(vim.o.columns - margin, 180), 8), math.max(room - math.floor(room / 24) * 4, 9)
  local row, col = top + math.max(math.floor((room - height) / 2), 0), math.floor((vim.o.columns - width) / 2)
  local function box(first_row, first_column, rows, columns)
    local inside =
      { relative = "editor", row = first_row, col = first_column, height = math.max(rows - 2, 1), width = columns - 2 }
    return vim.tbl_extend("error", inside, { border = "rounded", zindex = 65 })
  end
  if margin > 0 then
    local left = math.floor(width * 0.45)
    return {
      prompt = box(row, col, 3, left),
      list = box(row + 3, col, height - 3, left),
      preview = box(row, col + left, height, width - left),
    }
  end
  local listed = math.max(math.floor((height - 3) * 0.45), 3)
  return {
    prompt = box(row, col, 3, width),
    list = box(row + 3, col, listed, width),
    preview = box(row + 3 + listed, col, height - 3 - listed, width),
  }
end

--- One request at a time, so that holding a key down builds no queue.
---@param picker hypex.Picker
local function request_preview(picker)
  local item = picker.matches[picker.selected]
  if not item then
    picker.previewed = nil
    picker.preview:replace_all(Rows.new())
  elseif not picker.awaited and picker.previewed ~= item then
    picker.awaited = item
    picker.spec.request_preview(item)
  end
end

---@param picker hypex.Picker
---@param position integer
local function select_item(picker, position)
  picker.selected = (position - 1) % math.max(#picker.matches, 1) + 1
  vim.api.nvim_win_set_cursor(picker.windows.list, { picker.selected, 0 })
  request_preview(picker)
end

---@param picker hypex.Picker
---@return string
local function typed(picker)
  return vim.fn.getbufoneline(vim.fn.winbufnr(picker.windows.prompt), 1)
end

---@param picker hypex.Picker
---@param query string
---@param matches hypex.PickerItem[]
---@param count? string
local function show_matches(picker, query, matches, count)
  local kept, rows, position = query == picker.query and picker.matches[picker.selected], Rows.new(), nil
  for index, item in ipairs(matches) do
    rows.lines[index], rows.paints[index] = item.text, item.paint or ""
    if kept and item.id == kept.id then
      matches[index], position = kept, index
    end
  end
  picker.query, picker.matches = query, matches
  picker.list:replace_all(rows)
  vim.api.nvim_win_set_config(picker.windows.prompt, { title = (" %s  %s "):format(picker.spec.title, count or "…") })
  select_item(picker, position or 1)
end

local function resume()
  if current and current.deferred then
    current.deferred()
  end
end

--- One search at a time, for whatever is typed when the last one ends.
---@param picker hypex.Picker
local function filter(picker)
  local query = typed(picker)
  if query == picker.query or picker.is_searching then
    return
  end
  picker.is_searching = true
  picker.spec.search(query, function(matches, count)
    if current == picker then
      picker.is_searching = count == nil
      show_matches(picker, query, matches, count)
      filter(picker)
      if current == picker and picker.deferred and picker.query == typed(picker) then
        -- As a key, since Insert mode ends only after one.
        vim.api.nvim_feedkeys(vim.keycode(keys.running(resume)), "in", false)
      end
    end
  end)
end

function M.close()
  local picker = current
  current = nil
  if picker then
    if vim.api.nvim_get_current_win() == picker.windows.prompt then
      picker.restore_focus()
    end
    vim.tbl_map(window.close, picker.windows)
  end
end

---@param id integer|string
---@param rows hypex.Rows
---@param focus? integer the line to bring into view
function M.show_preview(id, rows, focus)
  local picker = current
  if not picker or not picker.awaited or picker.awaited.id ~= id then
    return
  end
  local is_wanted = picker.awaited == picker.matches[picker.selected]
  picker.awaited = nil
  if is_wanted then
    picker.previewed, picker.focus = picker.matches[picker.selected], focus
    picker.preview:replace_all(rows)
    window.reveal(picker.windows.preview, focus)
  else
    request_preview(picker)
  end
end

---@param picker hypex.Picker
---@return table<string, fun()>
local function actions_of(picker)
  local function move(step)
    return function()
      select_item(picker, picker.selected + step)
    end
  end
  local function scroll(key)
    return function()
      vim.fn.win_execute(picker.windows.preview, "normal! " .. vim.keycode(key))
    end
  end
  ---@param action hypex.PickerAction
  local function closing(action)
    local function run()
      filter(picker)
      picker.deferred = picker.query ~= typed(picker) and run or nil
      local item = picker.matches[picker.selected]
      if not picker.deferred and (item or action.needs_no_item) then
        local preview =
          { lines = vim.api.nvim_buf_get_lines(picker.preview.buffer, 0, -1, true), paints = picker.preview.paints }
        M.close()
        -- After Insert mode has ended or resumed, which waits for this map to finish.
        vim.schedule(function()
          action.run(item, preview)
        end)
      end
    end
    return run
  end
  return vim.tbl_extend("error", vim.tbl_map(closing, picker.spec.actions or {}), {
    next = move(1),
    previous = move(-1),
    scroll_down = scroll("<C-d>"),
    scroll_up = scroll("<C-u>"),
    choose = closing({ label = picker.spec.verb, run = picker.spec.on_choose }),
    close = M.close,
  })
end

--- Puts buttons in the borders. A click selects a row, and one on the selected row chooses it.
---@param picker hypex.Picker
---@param prompt integer
---@param actions table<string, fun()>
local function attach_mouse(picker, prompt, actions)
  local spec, list, preview = picker.spec, picker.windows.list, picker.windows.preview
  local labels = vim.tbl_map(function(binding)
    return { binding.action, spec.actions[binding.action].label }
  end, keys.DEFAULTS[spec.scope] or {})
  local footers = {
    [list] = keys.buttons("picker", { { "choose", spec.verb }, { "close", "close" } }, actions),
    [preview] = keys.buttons(spec.scope, labels, actions),
  }
  for each, buttons in pairs(footers) do
    vim.api.nvim_win_set_config(each, { footer = #buttons > 0 and mouse.footer(buttons) or "" })
  end
  mouse.map(prompt, function(place)
    local row = mouse.is_inside(place, list) and vim.fn.line("w0", list) + place.winrow - 2
    local function select_row()
      if picker.matches[row] then
        select_item(picker, row --[[@as integer]])
      end
    end
    local buttons = footers[place.winid]
    return buttons
      and (row == picker.selected and actions.choose or mouse.button_at(place, place.winid, buttons) or select_row)
  end)
  for key, step in pairs({ ["<ScrollWheelUp>"] = -1, ["<ScrollWheelDown>"] = 1 }) do
    local function move()
      select_item(picker, math.max(math.min(picker.selected + step, #picker.matches), 1))
    end
    mouse.map(prompt, function(place)
      return place.winid == list and move or nil
    end, { key })
  end
end

---@param spec hypex.PickerSpec
function M.open(spec)
  if window.postpone(M.open, spec) then
    return
  end
  M.close()
  local prompt, list, preview =
    vim.api.nvim_create_buf(false, true), Canvas.new("hypex-list"), Canvas.new("hypex-preview")
  vim.bo[prompt].filetype = "hypex-prompt"
  window.keep_completion_out(prompt)
  local places, windows = placements(), {}
  local looks = { prompt = { wrap = false }, list = { wrap = false, cursorline = true }, preview = window.PROSE }
  vim.api.nvim_buf_set_lines(prompt, 0, -1, true, { spec.query })
  for name, buffer in pairs({ prompt = prompt, list = list.buffer, preview = preview.buffer }) do
    vim.bo[buffer].bufhidden, places[name].focusable, places[name].mouse = "wipe", name == "prompt", true
    windows[name] = window.open(buffer, places[name], vim.tbl_extend("error", looks[name], { winfixbuf = true }))
  end
  ---@type hypex.Picker
  local picker = {
    spec = spec,
    matches = {},
    selected = 1,
    list = list,
    preview = preview,
    windows = windows,
    restore_focus = window.remember_focus(),
  }
  current = picker
  local actions = actions_of(picker)
  keys.map(prompt, { "picker", spec.scope }, actions)
  attach_mouse(picker, prompt, actions)
  vim.api.nvim_create_autocmd({ "TextChanged", "TextChangedI", "WinLeave", "VimResized" }, {
    buffer = prompt,
    callback = vim.schedule_wrap(function(event)
      if current ~= picker then
        return
      elseif event.event == "WinLeave" then
        M.close()
      elseif event.event == "VimResized" then
        for name, place in pairs(placements()) do
          vim.api.nvim_win_set_config(windows[name], place)
        end
        window.reveal(windows.preview, picker.focus)
      else
        filter(picker)
      end
    end),
  })
  filter(picker)
  vim.api.nvim_set_current_win(windows.prompt)
  vim.cmd.startinsert({ bang = true })
end

return M
