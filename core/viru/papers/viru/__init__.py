"""Section VI of Jiang, Kodialam, Lakshman, Mukherjee and Tassiulas, "Fast Reinforcement Learning
Algorithms for Resource Allocation in Data Centers".
"""
