local suite = require("support.suite")
local test, equal, contains, lacks = suite.test, suite.equal, suite.contains, suite.lacks

local function numbered(count, prefix)
  local tokens = {}
  for number = 1, count do
    tokens[number] = (prefix or "row ") .. number .. "\n"
  end
  return tokens
end

local function colour_of(world, group)
  return world:lua("return vim.api.nvim_get_hl(0, { name = ..., link = false }).fg", group)
end

local function go_to(world, text)
  world:type("<Esc>")
  world:type(world:eval("&filetype") == "hypex" and "gg" or "<Tab>gg")
  world:type("/\\V" .. text .. "<CR>")
end

for _, layout in ipairs({ "split", "float", "max" }) do
  test("the " .. layout .. " layout works at 80x24 and closes without a trace", function(world)
    world:open({ options = { layout = layout }, columns = 80, rows = 24 })
    for _, text in ipairs({ "script", "Default", "Sign in", "New ch", "⚙", "Approve", "Enter sends" }) do
      world:see(text)
    end
    world:reply({ text = "Hello there." })
    equal(world:turn("hi"), "done")
    world:see("Hello there.")
    world:type("<Esc>q")
    equal(world:eval("[winnr('$'), &filetype, mode(), &winbar]"), { 1, "", "n", "" })
    world:command("Hypex")
    world:see("Hello there.")
  end)
end

test("the header's buttons work by mouse, and its text stays text", function(world)
  world:open({ columns = 200 })
  world:turn("%{execute('q')}%#Error# 100%")
  world:see("%{execute('q')}%#Error# 100%  ")
  world:click("⛶")
  world:wait("the maximised chat", function()
    return world:eval("winwidth(0)") == 200
  end)
  world:type("still typing")
  equal(world:draft(), "still typing")
  world:type("<Esc><Tab>")
  world:see("Approve")
  world:click("⚙")
  world:see("max_iterations = 20")
  world:type("q")
  world:click(" + ")
  world:see("New chat")
  world:type("<Esc>g?")
  world:see("yank the code block")
end)

test("the input grows, sends several lines, and recalls without losing the draft", function(world)
  world:open()
  local height = world:eval("winheight(0)")
  world:type("a<C-j>b<C-j>c<S-CR>d")
  world:wait("a taller input", function()
    return world:eval("winheight(0)") == 4
  end)
  world:type("<CR>")
  world:finish()
  equal({ world:messages()[2].content, world:eval("winheight(0)") }, { "a\nb\nc\nd", height })
  world:turn("second")
  world:type("draft<Up>")
  equal(world:draft(), "second")
  world:type("<Up>")
  equal(world:draft(), "a\nb\nc\nd")
  world:type("<Down><Down>!")
  equal(world:draft(), "draft!")
end)

test("markdown and code are highlighted while they stream", function(world)
  world:open()
  world:reply({
    text = "Some **strong** `span`\n```vim\nlet g:x = 'viml'\n```\n```rust\nlet s = \"rusty\";",
    hold = true,
  })
  world:say("go")
  equal(world:attributes_of('"rusty"').foreground, colour_of(world, "@string"))
  equal(world:attributes_of("'viml'").foreground, colour_of(world, "@string"))
  equal(world:attributes_of("strong").bold, true)
  world:see("Some strong span")
  contains(world:transcript(), "Some **strong** `span`")
  equal(world:status().busy, true)
end)

test("reasoning, results and context are folded, and keys open, yank and jump", function(world)
  world:open({ files = { ["src/a b.lua"] = "one\ntwo\n", ["b|c%.lua"] = "x\n", ["d.lua"] = "1\n2\n3\n" } })
  world:command("1wincmd w | set number nowrap foldmethod=indent | 3wincmd w")
  world:reply({ reasoning = "pondering", calls = { { "read_file", { path = "b|c%.lua" } } } })
  world:reply({ text = "See `src/a b.lua:2` and d.lua:3.\n```sh\nmake  all\n```\nafter" })
  world:turn()
  lacks(world:transcript(), "pondering")
  go_to(world, "Thought for")
  world:type("<CR>")
  world:see("pondering")
  world:type("za")
  world:see_no("pondering")
  go_to(world, "System prompt")
  world:type("<CR>")
  world:see("You are Hypex")
  contains(world:transcript(), world:messages()[1].content)
  world:type("<CR>")
  world:see_no("You are Hypex")
  go_to(world, "after")
  world:type('"agy')
  world:see("Yanked 1 line")
  equal(world:eval("@a"), "make  all\n")

  for _, jump in ipairs({
    { "d.lua", "<CR>", "d.lua", 3 },
    { "a b", "gf", "a b.lua", 2 },
    { "read_file", "gf", "b|c%.lua", 1 },
  }) do
    world:command("2wincmd w")
    go_to(world, jump[1])
    world:type(jump[2])
    world:wait(jump[3], function()
      return world:eval("expand('%:t')") == jump[3]
    end)
    equal(world:eval("[line('.'), winnr(), winnr('$')]"), { jump[4], 1, 3 })
    equal(world:eval("[&number, &wrap, &foldmethod, &winbar]"), { 1, 0, "indent", "" })
  end
end)

test("a file opened in a chat window moves to a code window with the user's options", function(world)
  world:open({ files = { ["a.txt"] = "from the file\n" } })
  world:command("Hypex")
  world:command("set number | Hypex")
  world:command("2wincmd w | only")
  world:see("Enter sends")
  world:command("edit a.txt")
  world:wait("three windows", function()
    return world:eval("winnr('$')") == 3
  end)
  equal(
    world:eval("[bufname(), winnr(), &number, &conceallevel, &winbar, &winhighlight]"),
    { "a.txt", 1, 1, 0, "", "" }
  )
  world:turn()
  world:see("Done.")
end)

test("streaming leaves window, mode and cursor alone, and follows only from the bottom", function(world)
  world:open({ files = { ["a.txt"] = "" }, edit = "a.txt" })
  world:reply({ text = numbered(200), delay_ms = 2 }, { text = numbered(200, "more "), delay_ms = 5 })
  world:say("go")
  world:to_code()
  world:type("ityping")
  world:see("row 200")
  world:finish()
  equal(world:eval("[bufname(), mode(), getline(1), col('.')]"), { "a.txt", "i", "typing", 7 })

  world:say("again")
  world:see("more 3")
  world:command("2wincmd w | 50")
  local view = world:eval("[line('w0'), line('.')]")
  world:finish()
  equal(world:eval("[line('w0'), line('.')]"), view)
  contains(world:transcript(), "more 200")
end)

test("a long chat takes a flood in small batches near its end, and runs no fold expression", function(world)
  world:start({ files = { big = ("x"):rep(99):gsub("$", "\n"):rep(20000) }, edit = "big" })
  world:lua([[
    function _G.count_fold() vim.g.folds = (vim.g.folds or 0) + (vim.bo.buftype == "" and 0 or 1) return 0 end
    vim.go.foldmethod, vim.go.foldexpr = "expr", "v:lua.count_fold()"]])
  world:command("Hypex")
  world:reply({ text = { table.concat(numbered(10000)) } })
  world:lua("require('hypex').send(...)", ("pasted "):rep(300000))
  world:finish()
  world:lua([[
    local buffer = vim.fn.winbufnr(2)
    _G.changes = { count = 0, top = math.huge, largest = 0, history = vim.api.nvim_buf_line_count(buffer) }
    vim.api.nvim_buf_attach(buffer, false, { on_lines = function(_, _, _, first, _, last)
      changes.count, changes.top, changes.largest = changes.count + 1, math.min(changes.top, first), math.max(changes.largest, last - first)
    end })]])
  world:reply({
    text = vim.list_extend(vim.fn["repeat"]({ "a ", "b ", "c ", "d\n" }, 5000), { "END" }),
    delay_ms = 1,
    burst = 50,
  })
  world:say("go")
  world:type("typed meanwhile")
  world:finish()
  world:see("END")
  local changes = world:lua("return changes")
  assert(changes.count < 2000 and changes.top >= changes.history and changes.largest <= 400, vim.inspect(changes))
  equal({ world:draft(), world:eval("get(g:, 'folds')") }, { "typed meanwhile", 0 })
end)

test("open fences and backticks in results cannot swallow the next message", function(world)
  world:open({ files = { ticks = "````\n" } })
  world:reply({ calls = { { "read_file", { path = "ticks" } } } }, { text = "```lua\nlocal cut" })
  world:turn()
  world:turn("next question")
  equal(world:messages()[#world:messages()], { role = "user", content = "next question" })
  contains(world:transcript(), "local cut\n```\n\n## You\nnext question")
  go_to(world, "read_file")
  world:type("<CR>")
  world:see("`````")
end)

for _, commands in ipairs({
  { "1wincmd w | close" },
  { "only" },
  { "1wincmd w | only" },
  { "tabnew", "tabprevious", "tabclose" },
  { "tabnew", "tabdo wincmd =" },
  { "2wincmd w | quit" },
  { "2wincmd w | bwipeout" },
  { "bdelete!" },
}) do
  test("a turn goes on after :" .. table.concat(commands, ", :"), function(world)
    world:open({ files = { a = "old\n" }, edit = "a" })
    world:reply({
      text = "First words.",
      hold = true,
      calls = { { "edit_file", { path = "a", old_string = "old", new_string = "new" } } },
    })
    world:say("go")
    world:see("First words.")
    for _, command in ipairs(commands) do
      world:command(command)
    end
    world.requests[1].release()
    world:see("Edit a")
    world:command("silent only")
    world:answer("d")
    world:see("a, now")
    world:type("y")
    equal({ world:finish(), world:read("a") }, { "done", "new\n" })
    world:lua("require('hypex').open()")
    world:see("First words.")
    world:see("Done.")
    equal(world:eval("len(filter(getwininfo(), {_, w -> getbufvar(w.bufnr, '&ft') =~ '^hypex'}))"), 2)
    world:type("again<CR>")
    equal(world:finish(), "done")
  end)
end

test("keys can be changed or turned off, and the user's own maps win", function(world)
  local keys = { global = { new_session = false }, input = { submit = "<C-s>" }, card = { allow = "Y" } }
  world:open({ options = { keys = keys } })
  equal(world:eval("maparg('<C-M-n>', 'n')"), "")
  world:calls({ "write_file", { path = "a", content = "" } })
  world:type("one<CR>two<C-s>")
  world:see("Y allow")
  equal(world:messages()[2].content, "one\ntwo")

  world:start()
  equal(world:eval("maparg('<C-M-n>', 'n')"), "<Plug>(hypex-new-session)")
  world:command("nnoremap <C-M-n> mine")
  world:command("Hypex")
  equal(world:eval("maparg('<C-M-n>', 'n')"), "mine")
end)

for name, change in pairs({
  ["a float has closed"] = function(world, float)
    world:call("nvim_win_close", float, true)
  end,
  ["the screen has grown"] = function(world)
    world:call("nvim_ui_try_resize", 160, 60)
  end,
}) do
  test("closing the chat leaves the code its full height after " .. name, function(world)
    world:start()
    local placement = { relative = "editor", row = 1, col = 1, width = 20, height = 3 }
    local float = world:call("nvim_open_win", world:call("nvim_create_buf", false, true), false, placement)
    world:command("Hypex")
    change(world, float)
    world:command("Hypex")
    equal(world:eval("[&cmdheight, &lines - winheight(1)]"), { 1, 2 })
  end)
end

test("a file opened from a chat that fills the screen leaves no empty buffer behind", function(world)
  world:open({ files = { a = "text of a\n" }, edit = "a" })
  world:command("only")
  world:see_no("text of a")
  world:see("Ask about your code")
  world:lua("require('hypex.chat').open_file({ path = 'a' })")
  world:see("text of a")
  equal(world:eval("len(getbufinfo({ 'buflisted': 1 }))"), 1)
end)

test("a page that is longer than the screen says so", function(world)
  world:open({ columns = 80, rows = 24 })
  world:type("<Esc>g?")
  world:see("Hypex keys · scroll for more")
  world:call("nvim_ui_try_resize", 120, 100)
  world:see_no("scroll for more")
  world:see("q close")
end)

test("closing a picker returns to Insert mode in the draft", function(world)
  world:open()
  world:type("one ")
  world:lua("require('hypex.actions').profile()")
  world:see("Enter use")
  world:type("<Esc>two")
  equal(world:draft(), "one two")
end)

test("the global chords work while typing in the input", function(world)
  world:open()
  world:turn("first")
  world:type("<C-M-r>")
  world:see_no("Done.")
  world:type(" thing<CR>")
  world:finish()
  equal(world:messages()[2].content, "first thing")
  world:type("<C-M-n>")
  world:see("Ask about your code")
end)

test("an empty chat says what the run mode allows", function(world)
  world:open({ options = { run_mode = "auto" } })
  world:see("run without asking")
  world:type("<S-Tab>")
  world:see("are blocked")
end)

test("/help is shown from its top, and the next reply is followed again", function(world)
  world:open({ columns = 80, rows = 24 })
  world:say("/help")
  world:see("/explain")
  world:turn()
  world:see("Done.")
end)

test("a table's columns line up, and a list item's rows hang", function(world)
  world:open({ columns = 80, rows = 24 })
  world:reply({ text = "|a|b|\n|-|-|\n|longer|c|\n\n1. first " .. ("x"):rep(30) .. " wrapped" })
  world:turn()
  world:see("| a      | b   |")
  equal(select(2, world:see("wrapped")), (select(2, world:see("first"))))
end)

test("at 80x24 a card leaves the reply's end in view, and its diff is folded on both sides", function(world)
  world:open({ files = { a = table.concat(numbered(60)) }, columns = 80, rows = 24 })
  world:reply({
    text = vim.list_extend(numbered(30, "line "), { "The reason." }),
    calls = { { "edit_file", { path = "a", old_string = "row 30", new_string = "changed" } } },
  })
  world:say("go")
  for _, text in ipairs({ "+changed", "The reason.", "Waiting for you" }) do
    world:see(text)
  end
  world:click("d diff")
  world:wait("two folds", function()
    return select(2, world:screen():gsub("23 lines", "")) == 2
  end)
end)

test("a session's preview is filled when the chat ends in a long paragraph", function(world)
  world:open({ columns = 80, rows = 24 })
  world:reply({ text = { ("word "):rep(200) .. "nearly\n\nThe end." } })
  world:turn()
  world:command("Hypex")
  world:command("HypexSessions")
  world:see("The end.")
  world:see("nearly")
end)
