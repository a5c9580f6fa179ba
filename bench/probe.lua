-- Runs inside the timed Neovim: notes when a text is first drawn, and the longest time that its loop stood still.
local M = {}

local needle, started
local last_tick = vim.uv.hrtime()
local ticker = vim.uv.new_timer()

vim.api.nvim_set_decoration_provider(vim.api.nvim_create_namespace("bench"), {
  on_win = function()
    return needle ~= nil
  end,
  on_line = function(_, _, buffer, row)
    if needle and vim.fn.getbufoneline(buffer, row + 1):find(needle, 1, true) then
      needle, M.shown_ms = nil, (vim.uv.hrtime() - started) / 1e6
    end
  end,
})

function M.start(keys, text)
  needle, M.shown_ms, M.stall_ms = text, nil, 0
  started, last_tick = vim.uv.hrtime(), vim.uv.hrtime()
  ticker:start(1, 1, function()
    local now = vim.uv.hrtime()
    M.stall_ms, last_tick = math.max(M.stall_ms, (now - last_tick) / 1e6 - 1), now
  end)
  vim.api.nvim_input(keys)
end

function M.stop()
  ticker:stop()
  return M.stall_ms
end

return M
