local M = {}

local PROBE = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h") .. "/probe.lua"

M.SCREEN = { columns = 180, rows = 50 }

-- In Auto mode unless `setup` says otherwise, with limits of steps and context that no chat here reaches.
function M.open(world, setup)
  local options = { run_mode = "auto", max_iterations = 200, providers = { mock = { context_window = 10000000 } } }
  world:open(vim.tbl_deep_extend("keep", setup or {}, M.SCREEN, { options = options }))
end

function M.since(started)
  return (vim.uv.hrtime() - started) / 1e6
end

-- Of Neovim and its host together, or of one process.
function M.cpu_ms(world, only_pid)
  local total = 0
  for _, pid in ipairs(only_pid and { only_pid } or { world.editor.pid, world:host_pid() }) do
    for _, file in ipairs(vim.fn.glob(("/proc/%d/task/*/schedstat"):format(pid), true, true)) do
      total = total + tonumber((world:read(file) or "0"):match("^%d+")) / 1e6
    end
  end
  return total
end

function M.host_mb(world)
  return tonumber(world:shell("ps -o rss= -p " .. world:host_pid())) / 1024
end

function M.settle(world)
  repeat
    local before = M.cpu_ms(world)
    vim.wait(60)
  until M.cpu_ms(world) - before < 6
end

-- The time, once all is quiet.
function M.start(world)
  M.settle(world)
  return vim.uv.hrtime()
end

-- From the keys until `text` is drawn, and the editor's longest stall until all is quiet again.
function M.until_drawn(world, keys, text)
  world:lua("_G.probe = _G.probe or dofile(...)", PROBE)
  M.settle(world)
  world:lua("probe.start(...)", keys, text)
  local shown = world:wait(text, function()
    vim.wait(30)
    return world:lua("return probe.shown_ms")
  end)
  M.settle(world)
  return shown, world:lua("return probe.stop()")
end

-- Sends the message, and times the turn until its end is drawn. The model gives the queued replies, then `last`.
function M.turn(world, message, last)
  local ending = ("Ended%d."):format(world.turns_seen)
  last = last or { text = {} }
  table.insert(last.text, "\n\n" .. ending)
  world:reply(last)
  world:type(message or "go")
  local shown, stall = M.until_drawn(world, "<CR>", ending)
  assert(world:finish() == "done" and #world.replies == 0, "the turn ended early")
  return shown, stall
end

-- Times a turn of one tool call, and gives its result first.
function M.call(world, call)
  world:calls(call)
  local shown, stall = M.turn(world)
  return world:results()[1], shown, stall
end

function M.command(command)
  return "<Cmd>" .. command .. "<CR>"
end

function M.median(count, measure)
  local samples = {}
  for index = 1, count do
    samples[index] = measure(index)
  end
  table.sort(samples)
  return samples[math.ceil(count / 2)]
end

function M.in_new_neovim(world, keys, shown)
  return M.median(7, function()
    world:start(M.SCREEN)
    local milliseconds = M.until_drawn(world, keys, shown)
    world:quit()
    return milliseconds
  end)
end

return M
