"""The experiment of Bhargavi and Adarsh: placing tasks on unlike VMs, with federated H2Q.

The paper leaves state, reward, power, failures and baselines open, so those are this project's.
"""
