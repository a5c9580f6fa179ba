local suite = require("support.suite")
local test, equal, contains, lacks = suite.test, suite.equal, suite.contains, suite.lacks

local calls = require("support.calls")

local function session(world)
  return world:status().session
end

local function titled(world, title)
  world:wait("the title " .. title, function()
    return session(world).title == title
  end)
end

local function release_title(world, index)
  local request = world:wait("title request " .. index, function()
    return world.title_requests[index]
  end)
  request.release()
end

local function switched(world, keys)
  local before = session(world).id
  world:type(keys)
  world:wait("another session", function()
    return session(world).id ~= before and world:eval("&filetype . mode()") == "hypex-inputi"
  end)
end

local function new_chat(world)
  switched(world, "<C-\\><C-n><C-M-n>")
end

local function chat_about(world, title, message, reply)
  world.title = { text = title }
  world:reply({ text = reply or "Done." })
  world:turn(message)
  titled(world, title)
end

local function pick(world, query)
  world:command("HypexSessions")
  world:see("Enter open")
  world:type(query or "")
end

local function listed(world, count)
  return world:wait(count .. " listed sessions", function()
    local lines = world:screen():lower():find("sessions  " .. count .. " ") and world:chat_lines("hypex-list")
    return lines and table.concat(lines, "\n")
  end)
end

test("each session keeps its own history, model, profile, pins, draft and checkpoints", function(world)
  world:open({ files = { a = "old\n", b = "old\n" }, options = { run_mode = "auto" } })
  world:command("HypexModel mock other")
  world:command("HypexProfile tester")
  world:command("HypexPin keep it short")
  world:calls(calls.edit("a"))
  chat_about(world, "First", "change a")
  world:command("Hypex")
  world:command("Hypex")
  world:type("half a thought")
  switched(world, "<C-\\><C-n><C-M-n>ahead")
  equal({ world:draft(), world:status().profile, session(world).title }, { "ahead", "default", "New chat" })
  world:calls(calls.edit("b"))
  chat_about(world, "Second", " of it")
  equal({ world:messages()[2].content, world:request(3).body.model }, { "ahead of it", "scripted" })
  lacks(world:request(3).raw, "keep it short")

  pick(world, "first")
  switched(world, "<CR>")
  equal({ world:draft(), world:status().profile, world:status().model }, { "half a thought", "tester", "other" })
  world:see("1 pin")
  lacks(world:transcript(), "ahead")
  world:restore("<C-M-z>")
  equal({ world:read("a"), world:read("b") }, { "old\n", "new\n" })

  world:type("A, whole")
  world:quit()
  world:open()
  world:see("half a thought, whole")
  equal(session(world).title, "First")
end)

test("turns run at once, and one that waits in the background says so and keeps its mode", function(world)
  world:open({ files = { a = "old\n" } })
  world:reply({ text = "Working on A", calls = { calls.edit("a") }, hold = true }, { text = "On B", hold = true })
  world:say("task A")
  world:see("Working on A")
  local first = session(world).id
  new_chat(world)
  world:see("1 running")
  world:say("task B")
  world:see("On B")
  world:lua("require('hypex').setup(vim.tbl_extend('force', require('hypex')._options, { run_mode = 'auto' }))")
  world:see(" Auto ")
  world:request(1).release()
  world:see("1 waiting")
  contains(world:lua("return require('hypex').statusline()"), "1 waiting")
  world:lua("require('hypex').answer('allow')")
  equal({ world:status().approval, world:events("HypexApproval"), world:read("a") }, { nil, {}, "old\n" })

  switched(world, "<Tab>")
  equal({ session(world).id, world:status().run_mode, world:card().tool }, { first, "approve", "edit_file" })
  world:see("waiting for you")
  world:request(2).release()
  equal(world:finish(), "done")
  world:see("1 finished")
  world:answer("y")
  equal({ world:finish(), world:read("a"), world:events("HypexTurnEnd")[2].data.session }, { "done", "new\n", first })
  lacks(world:transcript(), "On B")
  pick(world)
  contains(listed(world, 2), "finished")
  world:type("task B")
  switched(world, "<CR>")
  world:see("On B")
  world:see_no("1 finished")
end)

test("a reply goes on streaming after a switch back, and what a failed turn never sent is its draft", function(world)
  world:open()
  world:reply({ text = "one two three", hold = true, finish = false })
  world:say("go")
  world:see("three")
  world:say("and then")
  world:see("Queued: and then")
  new_chat(world)
  pick(world, "go")
  switched(world, "<CR>")
  world:see("Queued: and then")
  new_chat(world)
  world:request(1).release()
  equal({ world:finish(), world:draft() }, { "error", "" })
  pick(world, "go")
  switched(world, "<CR>")
  world:see("one two three")
  equal({ world:draft(), #world:stored("sessions/*.jsonl") }, { "and then", 1 })
end)

test("a title comes after the first turn, else from the first words, and never over the user's", function(world)
  world:open()
  world:reply({ text = "Hm", hold = true })
  world.title = { text = '"Parser panic on empty input."', hold = true }
  world:say("why does it panic")
  world:see("Hm")
  equal({ session(world).title, #world.title_requests }, { "New chat", 0 })
  world:request(1).release()
  world:finish()
  equal(world:turn("and more"), "done")
  release_title(world, 1)
  titled(world, "Parser panic on empty input")
  world:turn("third")
  equal({ #world.title_requests, world.title_requests[1].body.tools }, { 1 })

  new_chat(world)
  world.title = { status = 400, body = "no" }
  world:turn("one two three four five six")
  titled(world, "one two three four five")

  new_chat(world)
  world.title = { text = "Too late", hold = true }
  world:turn("mine")
  world:command("HypexSessions rename 100%{x} | mine")
  titled(world, "100%{x} | mine")
  release_title(world, 3)
  world:turn("again")
  equal(session(world).title, "100%{x} | mine")
end)

test("the picker finds titles and content, previews, renames, forks, archives and deletes", function(world)
  world:open({ columns = 80, rows = 24, files = { a = "old\n" }, options = { run_mode = "auto" } })
  world:calls(calls.edit("a"))
  chat_about(world, "Tokenizer rewrite", "make it fast", "Use a Größenordnung of lookup_tables here.")
  world:type("/clear<CR>")
  titled(world, "New chat")
  chat_about(world, "Release notes", "draft them", "Here they are.")
  new_chat(world)
  chat_about(world, "Flaky test", "it fails", "A race in the teardown.")
  world:click("Flaky")
  lacks(listed(world, 2), "Tokenizer")
  world:type("rlsnts")
  contains(listed(world, 1), "Release notes")
  world:see("Here they are.")
  world:type("<C-r>")
  world:see("Title: Release notes")
  world:type("<C-u>Changelog<CR>")
  listed(world, 0)
  world:type("<C-w>")
  equal(listed(world, 2):match("Flaky.*Changelog") ~= nil, true)

  for _, query in ipairs({ "GRÖßEN fast", "lkptbl" }) do
    world:command("HypexSessions archived")
    listed(world, 1)
    world:type(query)
    world:see(query == "lkptbl" and "rewrite  …" or "rewrite  Use a Größenordnung of")
    world:type("<Esc>")
  end
  pick(world)
  world:type("<C-a>")
  contains(listed(world, 1), "Tokenizer")
  switched(world, "<C-f>")
  equal(session(world).title, "Tokenizer rewrite (fork)")
  contains(world:sent("go on"), "go on")
  equal(world:messages()[2].content, "make it fast")

  pick(world, "changelog<C-e>")
  listed(world, 0)
  world:type("<Esc>")
  world:command("HypexSessions archived")
  listed(world, 2)
  world:type("token<C-x>")
  world:confirm("Delete this session?", "n")
  equal({ #world:stored("sessions/*.jsonl"), #world:stored("checkpoints/refs/heads/*-*") }, { 4, 1 })
  listed(world, 1)
  world:type("<C-x>")
  world:confirm("Delete this session?", "y")
  listed(world, 0)
  world:wait("its checkpoints to go", function()
    return #world:stored("checkpoints/refs/heads/*-*") == 0
  end)
  equal({ #world:stored("sessions/*.jsonl"), world:read("a") }, { 3, "new\n" })
end)

test("deleting the current session stops its turn and leaves a new one", function(world)
  world:open()
  world:reply({ text = "Busy", hold = true })
  world:say("go")
  world:see("Busy")
  world:type("a draft")
  world:command("HypexSessions delete")
  world:confirm("Delete this session?", "y")
  equal(world:finish(), "stopped")
  world:see_no("Busy")
  equal({ world:draft(), #world:stored("sessions/*") }, { "", 1 })
  lacks(world:read(world:stored("sessions/*")[1]), "Busy")
end)

test("vim.ui.select can stand in for the picker", function(world)
  world:open({ options = { session_picker = "select" } })
  chat_about(world, "Wanted", "one")
  new_chat(world)
  world:lua([[vim.ui.select = function(items, options, choose)
    choose(vim.iter(items):find(function(item) return options.format_item(item):find("Wanted") end))
  end]])
  switched(world, "<C-\\><C-n>go")
  equal(session(world).title, "Wanted")
end)

test("a session that another Neovim has open can be forked, but not opened, renamed or deleted", function(world)
  world:open()
  chat_about(world, "Theirs", "first", "Kept.")
  local other, log = world.editor, world:stored("sessions/*.jsonl")[1]
  local bytes = world:read(log)
  world:open()
  world:type("my draft")
  pick(world, "theirs<CR>")
  world:see("Cannot open that chat")
  world:see("my draft")
  pick(world, "theirs<C-r>")
  world:see("Title: Theirs")
  world:type("!<CR>")
  listed(world, 1)
  world:type("<C-x>")
  world:confirm("Delete this session?", "y")
  world:wait("both refusals", function()
    return world:transcript():find("Cannot change that chat: it is open in another Neovim.*Cannot delete that chat")
  end)
  listed(world, 1)
  switched(world, "<C-f>")
  world:see("Kept.")
  world:turn("only here")
  equal(world:read(log), bytes)

  other:type("<C-\\><C-n>gn")
  other:see_no("Kept.")
  pick(world, "theirs")
  listed(world, 2)
  world:type("<Down>")
  switched(world, "<CR>")
  equal(session(world).title, "Theirs")
end)

test("damaged, foreign and newer logs are listed from their files, and never deleted", function(world)
  world:open()
  chat_about(world, "Torn", "first", "Whole reply.")
  world:turn("second")
  world:quit()
  local log = world:stored("sessions/*.jsonl")[1]
  local folder, bytes = vim.fs.dirname(log), world:read(log)
  local logs = {
    [log] = bytes:sub(1, bytes:find('"second"', 1, true)),
    [folder .. "/noise.jsonl"] = "\0\0\255 not a log",
    [folder .. "/newer.jsonl"] = '{"hypex_session":99}\n{"type":"user","text":"x","layers":{}}\n',
  }
  world:write(logs)
  world:shell("touch -d 2020-01-01 " .. folder .. "/newer.jsonl; touch -d 2021-01-01 " .. log)
  world:open()
  world:see("Skipped 1 damaged line")
  pick(world)
  contains(listed(world, 3), "cannot be read: a newer Hypex")
  world:type("<Up><CR>")
  world:see("Cannot open that chat: a newer")
  pick(world, "torn")
  switched(world, "<CR>")
  world:see("Whole reply.")
  equal(world:turn("third"), "done")
  for name, content in pairs(logs) do
    equal(world:read(name):sub(1, #content), content)
  end
end)

test("a session that cannot be saved says so, and is kept through a switch until it can", function(world)
  world:open()
  chat_about(world, "First", "first")
  local folder = vim.fs.dirname(world:stored("sessions/*.jsonl")[1])
  world:shell(("mv %s %s.away; touch %s"):format(folder, folder, folder))
  new_chat(world)
  world:see("Cannot save to")
  chat_about(world, "Precious", "precious words")
  new_chat(world)
  world.title = nil
  world:shell(("rm %s; mv %s.away %s"):format(folder, folder, folder))
  world:turn("third")
  pick(world, "precious")
  switched(world, "<CR>")
  world:see("precious words")
end)

test("a long session opens at its end, and then fills in above", function(world)
  world:open()
  local paragraphs = {}
  for number = 1, 3000 do
    paragraphs[number] = ("paragraph %d\n\n```lua\nlocal a\n\nlocal b\n```\n\n"):format(number)
  end
  world:reply({ text = { table.concat(paragraphs) .. "The end." } })
  world:turn("write")
  local live = world:transcript()
  world:quit()
  world:open()
  world:see("The end.")
  world:wait("the whole transcript", function()
    return world:transcript() == live
  end)
  world:see("The end.")
end)

test("100 random kills of Neovim or the host lose no finished message", function(world)
  math.randomseed(2)
  world:open()
  local finished = {}
  function world.respond(request)
    local messages = request.body.messages
    return { text = ("word "):rep(8) .. "end-" .. messages[#messages].content:match("%d+$"), delay_ms = 1 }
  end
  for round = 1, 100 do
    local host, ended = world:host_pid(), #world:events("HypexTurnEnd")
    world:lua("require('hypex').send(...)", "ask-" .. round)
    vim.wait(math.random(0, 40))
    -- However slow the machine is, some turns finish.
    world:wait("the turn", function()
      return round % 9 ~= 0 or world:events("HypexTurnEnd")[ended + 1]
    end)
    finished[round] = (world:events("HypexTurnEnd")[ended + 1] or { data = {} }).data.outcome == "done" or nil
    if round % 4 == 0 then
      world.editor:kill()
      world:wait_until_gone(host)
      world:open()
    else
      vim.uv.kill(host, "sigkill")
      world:wait("Neovim to notice", function()
        return not world:lua("return require('hypex.host').is_running()")
      end)
      world:lua("require('hypex').open()")
    end
  end
  world.turns_seen = #world:events("HypexTurnEnd")
  world:lua("require('hypex').send('ask-0')")
  equal({ world:finish(), #world:stored("sessions/*.jsonl") }, { "done", 1 })
  assert(vim.tbl_count(finished) >= 11 and vim.tbl_count(finished) < 100, "the kills all fell on one side")
  for round in pairs(finished) do
    contains(world.requests[#world.requests].raw, ('ask-%d"'):format(round))
    contains(world.requests[#world.requests].raw, ('end-%d"'):format(round))
  end
end)

test("a kill of Neovim marks the turn as interrupted, and keeps what was queued and typed", function(world)
  world:open()
  world:reply({ text = "Half a reply", hold = true })
  world:say("go")
  world:see("Half a reply")
  world:say("queued")
  world:type("typed")
  world:wait("the draft", function()
    return world:read(world:stored("sessions/*.draft")[1] or "none") == "queued\n\ntyped"
  end)
  local host = world:host_pid()
  world.editor:kill()
  world:wait_until_gone(host)
  world:open()
  world:see("Interrupted.")
  equal(world:draft(), "queued\n\ntyped")
  world:type("<C-\\><C-n>ggdG<CR>")
  equal(
    { world:finish(), world:messages()[3].content, world:messages()[4].content },
    { "done", "Half a reply", "Continue." }
  )
end)
