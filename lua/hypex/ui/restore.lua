--- The timeline, and the questions that a restore can bring.
local Paint = require("hypex.ui.paint")
local Rows = require("hypex.ui.rows")
local dialog = require("hypex.ui.dialog")
local host = require("hypex.host")

local M = {}

---@param key string
---@param label string
---@param target table
---@param decision? table
---@return hypex.Choice
local function restoring(key, label, target, decision)
  return {
    key = key,
    label = label,
    run = function()
      host.errand({ errand = "restore", target = target, decision = decision })
    end,
  }
end

---@param question { target: table, has_conflicts: boolean, has_doubts: boolean, rows: hypex.Rows }
function M.ask(question)
  local target = question.target
  local choices = { restoring("y", "all but these", target, { on_conflict = "leave" }) }
  if question.has_doubts then
    table.insert(
      choices,
      restoring("a", question.has_conflicts and "doubts too" or "these too", target, { takes_doubtful = true })
    )
  end
  if question.has_conflicts then
    table.insert(choices, restoring("m", "mark", target, { on_conflict = "mark" }))
    table.insert(choices, restoring("o", "overwrite", target, { on_conflict = "overwrite", takes_doubtful = true }))
  end
  dialog.open({ title = "Restore which changes?", rows = question.rows, choices = choices, is_risky = true })
end

---@param offer { batches: integer[], rows: hypex.Rows }
function M.offer_undo(offer)
  local choices = { restoring("y", "undo them", { kind = "batches", ids = offer.batches }) }
  dialog.open({
    title = "Undo its changes too?",
    rows = offer.rows,
    choices = choices,
    is_risky = true,
    refusal = "keep them",
  })
end

---@param item { id: integer, text: string, is_in_conversation: boolean }
local function choose_what_to_restore(item)
  local function before(key, label, files, conversation)
    return restoring(key, label, { kind = "before", batch = item.id, files = files, conversation = conversation })
  end
  local choices = { before("f", "the files", true, false) }
  if item.is_in_conversation then
    vim.list_extend(choices, { before("c", "the conversation", false, true), before("b", "both", true, true) })
  end
  local rows = Rows.new():add(item.text):add("\nYour own edits since then stay.", "HypexMuted")
  dialog.open({ title = "Go back to before this?", rows = rows, choices = choices, is_risky = true })
end

---@param entries { batch: integer, seconds: integer, is_in_conversation: boolean, rows: hypex.Rows }[]
function M.show_timeline(entries)
  if #entries == 0 then
    return require("hypex.ui.notify").info("This session has no checkpoints yet.")
  end
  local today = os.date("%F")
  local function item_of(entry)
    local time = os.date(os.date("%F", entry.seconds) == today and "%H:%M:%S  " or "%b %d %H:%M  ", entry.seconds)
    local paint = Paint.span(0, #time, "HypexMuted")
    for first, last, group in Paint.spans(entry.rows.paints[1]) do
      paint = paint .. Paint.span(first + #time, last + #time, group)
    end
    return {
      id = entry.batch,
      text = time .. entry.rows.lines[1],
      paint = paint,
      is_in_conversation = entry.is_in_conversation,
    }
  end
  require("hypex.ui.picker").open({
    title = "Timeline",
    verb = "go back",
    search = require("hypex.ui.fuzzy").search_in(vim.tbl_map(item_of, entries)),
    request_preview = function(item)
      host.errand({ errand = "preview", batch = item.id })
    end,
    on_choose = choose_what_to_restore,
  })
end

return M
