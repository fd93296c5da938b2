def figure(evaluation, title):
    (found,) = (each for each in evaluation.figures if each.title.startswith(title))
    return found


def trace(evaluation, title, name):
    (found,) = (each for each in figure(evaluation, title).traces if each.name == name)
    return found
