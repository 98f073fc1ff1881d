# The objects that the pose node looks for.
string[] names
string[] folders  # The prepared object of each.
