"""Task `forecast`: numbers in time order are predicted, and the residuals should be white noise."""

from evalflow.tasks.series import Series


class Forecast(Series):
    defaults = ("mae", "rmse", "mase", "bias", "coverage", *Series.defaults)


TASK = Forecast()
