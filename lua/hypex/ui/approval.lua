--- Takes the user's answer to the waiting call. A card never takes the focus by itself: any key may be on its way.
local card_window = require("hypex.ui.card")
local comparison = require("hypex.ui.comparison")
local dialog = require("hypex.ui.dialog")
local host = require("hypex.host")
local notify = require("hypex.ui.notify")
local state = require("hypex.state")
local window = require("hypex.ui.window")

local M = {}

local OFFER_KEYS = { "y", "p", "e" }

local group = vim.api.nvim_create_augroup("hypex.approval", {})
---@type fun()
local restore_focus = function() end
--- The card whose "always" is being confirmed.
---@type integer?
local confirming

local function draw()
  -- The command-line window allows no other; the card comes when it closes.
  if state.card and not comparison.is_in_this_tab() and vim.fn.getcmdwintype() == "" then
    notify.on_failure("card", card_window.draw, state.card)
  end
end

function M.leave()
  if card_window.has_focus() then
    restore_focus()
  end
  comparison.close()
  draw()
end

function M.focus()
  draw()
  if window.is_in_this_tab(card_window.window) and not card_window.has_focus() then
    restore_focus = window.remember_focus()
    window.enter_in_normal_mode(card_window.window)
  end
end

local function keep_on_screen()
  vim.api.nvim_create_autocmd(
    { "TabEnter", "VimResized", "WinClosed", "WinResized", "BufModifiedSet", "CmdwinLeave" },
    {
      group = group,
      callback = vim.schedule_wrap(draw),
    }
  )
  vim.api.nvim_create_autocmd({ "WinEnter", "WinScrolled", "ModeChanged", "TextChangedI" }, {
    group = group,
    callback = vim.schedule_wrap(card_window.update_footer),
  })
  vim.api.nvim_create_autocmd("WinLeave", {
    group = group,
    callback = function()
      -- For a card that is entered with the mouse or CTRL-W.
      if not card_window.has_focus() and vim.bo.filetype ~= "hypex-dialog" and not comparison.is_in_this_tab() then
        restore_focus = window.remember_focus()
      end
    end,
  })
end

---@param card hypex.Card?
function M.show(card)
  state.card = nil
  vim.api.nvim_clear_autocmds({ group = group })
  if confirming then
    confirming = nil
    dialog.close()
  end
  M.leave()
  card_window.close()
  state.card = card
  if card then
    keep_on_screen()
    draw()
  end
  require("hypex.chat").refresh()
end

---@param texts hypex.Comparison
function M.compare(texts)
  if state.card and state.card.id == texts.card then
    local return_to = card_window.has_focus() and restore_focus or window.remember_focus()
    comparison.open(texts, card_window.buttons(state.card, false, math.floor(vim.o.columns / 2)), return_to)
    card_window.close()
  end
end

---@param card hypex.Card?
---@param answer table
local function answer_card(card, answer)
  if card and card == state.card then
    host.command({ type = "answer", card = card.id, answer = answer })
    M.show(nil)
  end
end

function M.allow()
  answer_card(state.card, { choice = "allow" })
end

function M.deny()
  answer_card(state.card, { choice = "deny" })
end

function M.deny_with_reason()
  local card = state.card
  if card then
    vim.ui.input({ prompt = "Deny, and tell the model: " }, function(reason)
      if reason then
        answer_card(card, { choice = "deny", reason = reason })
      end
    end)
  end
end

---@param card hypex.Card
local function confirm_always(card)
  local rows, choices =
    require("hypex.ui.rows").new():add("From now on, in this workspace, allow without asking:\n"), {}
  for index, offer in ipairs(card.offers) do
    -- "e" always stands for every call, so that no habit reaches it by accident.
    local key = (index > 1 and index == #card.offers) and "e" or OFFER_KEYS[index]
    rows:add(("  %s  %s"):format(key, offer))
    rows.paints[#rows.lines] = require("hypex.ui.paint").span(1, 4, "HypexPill")
    table.insert(choices, {
      key = key,
      line = #rows.lines,
      run = function()
        answer_card(card, { choice = "always", offer = index - 1 })
      end,
    })
  end
  rows:add("\n:HypexSettings lists and revokes these.", "HypexMuted")
  dialog.open({ title = "Always allow?", rows = rows, choices = choices, is_risky = true })
  confirming = card.id
end

--- Called again while its confirmation is open, it confirms the narrowest grant.
function M.always()
  local card = state.card
  if not card then
    return
  elseif #card.offers == 0 then
    notify.info("This call always asks. Allow or deny it.")
  elseif not card.high_risk or (confirming == card.id and vim.bo.filetype == "hypex-dialog") then
    answer_card(card, { choice = "always", offer = 0 })
  else
    confirm_always(card)
  end
end

return M
