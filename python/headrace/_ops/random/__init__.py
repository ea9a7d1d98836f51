"""The random ops."""
