local M = {}

local PROBE = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h") .. "/probe.lua"

M.SCREEN = { columns = 180, rows = 50 }

-- Of Neovim and its host together.
function M.cpu_ms(world)
  local total = 0
  for _, pid in ipairs({ world.editor.pid, world:host_pid() }) do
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

return M
