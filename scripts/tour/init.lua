-- The tour: a script plays the model, and everything else is the real Hypex.
local here = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h")

local RUN_TESTS = { "run_command", { command = "nvim --clean -l slug_test.lua" } }
local BROKEN = '  return (words:gsub("%W", "-"))'
local FIXED = '  local joined = words:gsub("%W+", "-")\n  return (joined:gsub("^%-", ""):gsub("%-$", ""))'

local STEPS = {
  {
    reasoning = "The tests and the code under test come first.",
    text = "**This is a scripted tour, not a model.** The tools, cards and edits are real.\n\nI'll read both files.",
    calls = { { "read_file", { path = "slug.lua" } }, { "read_file", { path = "slug_test.lua" } } },
  },
  { text = "Now the tests. A command needs your approval: press Tab, then `y`.", calls = { RUN_TESTS } },
  {
    text = "slug.lua:6 makes a dash of *each* separator, and keeps the outer ones. On the card, `d` shows a diff.",
    calls = { { "edit_file", { path = "slug.lua", old_string = BROKEN, new_string = FIXED } } },
  },
  { text = "The change is in your buffer, as one undo step. The tests again:", calls = { RUN_TESTS } },
  {
    text = 'That ends the script.\n\n```lua\nslug("  Hello,  World! ") --> "hello-world"\n```\n\n'
      .. "Press Esc. Then `gv` reviews the change, `gz` undoes it, `g?` lists the keys, and `:qa` quits.",
  },
}

local function reply_to(request)
  if not request.body then
    return { body = "{}" }
  elseif not request.body.tools then
    return { text = "Fix the slug tests" }
  end
  local messages, step = request.body.messages, 1
  local last = messages[#messages]
  for _, message in ipairs(messages) do
    step = message.role == "user" and 1 or step + (message.role == "assistant" and 1 or 0)
  end
  if
    last.role == "tool"
    and (last.content:find("^The user denied") or last.content:find("^Blocked") or last.content:find("^Error"))
  then
    return {
      text = "The script stops here, since a model would be told:\n\n> "
        .. last.content
        .. "\n\nSend anything to replay it.",
    }
  end
  return vim.tbl_extend("keep", STEPS[step], { delay_ms = 25 })
end

vim.env.HYPEX_TRY_URL = dofile(here .. "/../lib/model_server.lua").start(reply_to)
dofile(here .. "/../lib/try_init.lua")
require("hypex").setup({
  host_path = vim.env.HYPEX_HOST,
  provider = "tour",
  providers = { tour = { base_url = vim.env.HYPEX_TRY_URL, model = "scripted" } },
})
vim.api.nvim_create_autocmd("VimEnter", {
  callback = function()
    vim.api.nvim_feedkeys("Make the tests pass", "t", false)
  end,
})
