vim.opt.runtimepath:prepend(vim.env.HYPEX_ROOT)
vim.g.events, vim.g.opened = {}, {}
function vim.ui.open(url)
  vim.g.opened = vim.list_extend(vim.g.opened, { url })
  return {}
end
vim.api.nvim_create_autocmd("User", {
  pattern = "Hypex*",
  callback = function(event)
    vim.g.events = vim.list_extend(vim.g.events, { { name = event.match, data = event.data } })
  end,
})
if vim.env.HYPEX_OPTIONS then
  require("hypex").setup(vim.json.decode(vim.env.HYPEX_OPTIONS))
end
