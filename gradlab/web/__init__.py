"""The shell for a page, whether Python runs in its worker or in a notebook's kernel.

shell     a message from the page goes in, and a view comes out
screens/  each state of control as HTML
html      the elements that those share
drawings  a figure as SVG that plays by itself
client/   the page's own style and JavaScript, which only pass on events and show views
"""
