"""Draws the picture files with Matplotlib. The page's interactive plots are in page/templates/scripts/.

Matplotlib is slow to import, so code outside this folder imports only `palette` before it has something to draw.
"""
